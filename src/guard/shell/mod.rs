//! What a command line would run, read and write.

use std::path::Path;

use super::{action::Action, patched_files, places::Places};

pub(super) fn actions(_: &str, _: &Path, _: &Places<'_>) -> Vec<Action> {
    vec![Action::Opaque("the command was not parsed".into())]
}

pub(super) fn patch_actions(patch: &str, cwd: &Path) -> Vec<Action> {
    let actions = |(name, goes): (&str, bool)| {
        let path = cwd.join(name);
        if goes { vec![Action::Read(path.clone()), Action::Remove(path)] } else { vec![Action::Write(path)] }
    };
    patched_files(patch).into_iter().flat_map(actions).collect()
}
