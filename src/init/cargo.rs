//! The usual tasks of a Cargo project.

use std::path::Path;

use super::{
    draft::{Argument, Draft, Proposal},
    read,
};
use crate::error::Result;

const FILE_NAME: &str = "Cargo.toml";

pub(super) fn propose(root: &Path, draft: &mut Draft) -> Result<()> {
    let Some(manifest) = read(root, FILE_NAME)? else { return Ok(()) };
    let is_workspace = manifest.parse::<toml::Table>().is_ok_and(|table| table.contains_key("workspace"));
    let all = if is_workspace { " --workspace" } else { "" };
    let test = Proposal::new("Run the tests, or those named", format!("cargo test{all} -- \"$@\""));
    for (name, task) in [
        ("build", Proposal::new("Compile the project", format!("cargo build{all}"))),
        ("test", test.taking(Argument::Names)),
        ("lint", Proposal::new("Run clippy", format!("cargo clippy{all} --all-targets -- -D warnings"))),
        ("format", Proposal::new("Format the code", "cargo fmt --all")),
    ] {
        draft.add(FILE_NAME, name, task);
    }
    Ok(())
}
