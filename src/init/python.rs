//! The usual tasks of a Python project, with the tools that its files show.

use std::path::Path;

use super::{
    draft::{Argument, Draft, Proposal},
    read,
};
use crate::error::Result;

const PROJECT_FILES: [&str; 8] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "requirements-dev.txt",
    "Pipfile",
    "tox.ini",
    "pytest.ini",
];

pub(super) fn propose(root: &Path, draft: &mut Draft) -> Result<()> {
    let has = |name: &str| root.join(name).exists();
    let Some(source) = PROJECT_FILES.into_iter().find(|name| has(name)) else { return Ok(()) };
    let texts: Vec<_> = PROJECT_FILES.iter().map(|name| read(root, name)).collect::<Result<_>>()?;
    let shows = |word: &str, files: &[&str]| {
        texts.iter().flatten().any(|text| text.contains(word)) || files.iter().any(|name| has(name))
    };
    let runner = if shows("[tool.uv", &["uv.lock"]) {
        "uv run "
    } else if shows("[tool.poetry", &["poetry.lock"]) {
        "poetry run "
    } else {
        draft.path = [".venv/bin", "venv/bin"].into_iter().find(|folder| has(folder));
        ""
    };
    let test = if shows("pytest", &["pytest.ini", "conftest.py", "tests/conftest.py", ".venv/bin/pytest"]) {
        Proposal::new("Run the tests, or the files named", format!("{runner}pytest \"$@\""))
            .taking(Argument::PytestPaths)
    } else {
        // Discovery enters only packages.
        let start = if has("tests") && !has("tests/__init__.py") { " discover -s tests" } else { "" };
        Proposal::new("Run the tests", format!("{runner}python3 -m unittest{start}"))
    };
    draft.add(source, "test", test);
    if shows("ruff", &["ruff.toml", ".ruff.toml", ".venv/bin/ruff"]) {
        for (name, verb, description) in
            [("lint", "check", "Check one file, or all"), ("format", "format", "Format one file, or all")]
        {
            let task = Proposal::new(description, format!("{runner}ruff {verb} \"$file\""));
            draft.add(source, name, task.taking(Argument::File));
        }
    }
    Ok(())
}
