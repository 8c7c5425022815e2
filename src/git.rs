//! Where git keeps things, found without starting git.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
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

/// It takes no lock that the user's own git could trip over, and starts no file monitor.
pub fn command(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).stdin(Stdio::null()).current_dir(dir);
    // A hook in a linked work tree gets GIT_DIR, which would make git take `dir` for the top.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    crate::jail::confine(&mut git);
    git
}

pub fn run(dir: &Path, args: &[&str]) -> io::Result<Vec<u8>> {
    output(command(dir).args(args))
}

/// Its stdout, or what it complained of.
pub fn output(git: &mut Command) -> io::Result<Vec<u8>> {
    let output =
        git.output().map_err(|cause| io::Error::new(cause.kind(), format!("git can't be started: {cause}")))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(io::Error::other(format!("git says: {}", String::from_utf8_lossy(&output.stderr).trim())))
}
