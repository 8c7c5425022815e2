//! The commit gate's settings.

use serde::Deserialize;

use super::{CallSpec, PathList};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommitGate {
    /// Paths that can't be committed, beside `guard.secrets`.
    pub forbid: PathList,
    /// Captured data, each file of which needs a provenance record beside it.
    pub fixtures: PathList,
    /// Calls that must succeed, such as a linter.
    pub tasks: Vec<CallSpec>,
}
