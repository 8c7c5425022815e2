//! Which `tasks.yaml` a folder belongs to.

use std::path::{Path, PathBuf};

use crate::{
    error::{Error, Outcome, Result},
    manifest::{self, FILE_NAME, Manifest},
    plan::Scope,
    state::State,
};

pub struct Location {
    pub root: PathBuf,
    /// The caller's folder.
    pub cwd: PathBuf,
    /// Folders between the two whose `tasks.yaml` counts for nothing.
    shadowed: Vec<PathBuf>,
}

pub struct Project {
    pub root: PathBuf,
    pub cwd: PathBuf,
    pub manifest: Manifest,
    pub state: State,
    /// What the caller should know about how the file was chosen.
    pub notes: Vec<String>,
}

impl Project {
    pub fn scope(&self) -> Scope<'_> {
        Scope { manifest: &self.manifest, root: &self.root, cwd: &self.cwd }
    }
}

impl Location {
    /// The outermost file wins, so that one dropped into a subfolder adds nothing to the whitelist.
    pub fn find(cwd: &Path) -> Option<Self> {
        let mut found = Vec::new();
        for folder in cwd.ancestors() {
            if folder.join(FILE_NAME).symlink_metadata().is_ok() {
                found.push(folder.to_owned());
            }
            if folder.join(".git").exists() {
                break;
            }
        }
        Some(Self { root: found.pop()?, cwd: cwd.into(), shadowed: found })
    }

    pub fn here() -> Result<Self> {
        let cwd = current_dir()?;
        Self::find(&cwd).ok_or_else(|| {
            let misnamed = if cwd.join("tasks.yml").exists() { " (there is a tasks.yml: rename it)" } else { "" };
            let message = format!("no {FILE_NAME} in {} or above it{misnamed}", cwd.display());
            Error::new(Outcome::Config, message, "cd into the project, or ask its owner to write a tasks.yaml")
        })
    }

    pub fn state(&self) -> State {
        State::of(&self.root)
    }

    pub fn load(self) -> Result<Project> {
        let manifest = Manifest::parse(&manifest::read(&self.root.join(FILE_NAME))?)?;
        let outer = self.root.join(FILE_NAME);
        let ignored = |folder: &PathBuf| {
            format!("{} is ignored: this project's whitelist is {}", folder.join(FILE_NAME).display(), outer.display())
        };
        let notes = self.shadowed.iter().map(ignored).collect();
        Ok(Project { state: self.state(), root: self.root, cwd: self.cwd, manifest, notes })
    }
}

pub fn current_dir() -> Result<PathBuf> {
    let lost =
        |cause| Error::new(Outcome::Config, format!("the working folder is gone: {cause}"), "cd into the project");
    std::env::current_dir().map_err(lost)
}
