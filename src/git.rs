//! Where git keeps things, found without starting git.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::paths;

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the work tree.
    pub top: PathBuf,
    /// This work tree's own folder of git.
    pub dir: PathBuf,
    /// The folder that all work trees share.
    pub common: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// If `top` is the top of a work tree.
    pub fn at(top: &Path) -> Option<Self> {
        let mark = top.join(".git");
        if mark.metadata().ok()?.is_dir() {
            return Some(Self { top: top.into(), dir: mark.clone(), common: mark });
        }
        let follow = |file: &Path, label, base: &Path| {
            // Opening a pipe would hang.
            let text = file.is_file().then(|| fs::read_to_string(file))?.ok()?;
            Some(paths::resolve(&base.join(text.strip_prefix(label)?.trim())))
        };
        let dir = follow(&mark, "gitdir:", top).unwrap_or(mark);
        let common = follow(&dir.join("commondir"), "", &dir).unwrap_or_else(|| dir.clone());
        Some(Self { top: top.into(), dir, common })
    }

    /// Where this program keeps what must survive `git clean`.
    pub fn own_folder(&self) -> PathBuf {
        self.common.join("pipeline")
    }

    /// `core.hooksPath`, if the repository's own configuration sets it.
    pub fn hooks_path(&self) -> Option<PathBuf> {
        let config = fs::read_to_string(self.common.join("config")).ok()?;
        let settings = config.lines().filter_map(|line| line.split_once('='));
        let (_, value) = settings.rev().find(|(key, _)| key.trim().eq_ignore_ascii_case("hookspath"))?;
        Some(paths::resolve(&self.top.join(value.trim().trim_matches('"'))))
    }
}
