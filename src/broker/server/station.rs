//! A broker's socket, and the other file that it keeps while it runs.

use std::{
    fs,
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
};

use crate::{
    broker::client::by_short_path,
    error::{Result, StateResult},
    git::Repository,
    jail::{Cover, Layout},
    project::Project,
    state,
};

const FOLDER: &str = "brokers";

/// This broker's files in `.pipeline/`, which go when it does.
pub(super) struct Station {
    pub socket: PathBuf,
    pub listener: UnixListener,
}

impl Station {
    pub fn open(project: &Project) -> Result<Self> {
        project.state.prepare()?;
        let folder = project.state.path(FOLDER);
        for made in [&folder, &project.state.path("logs")] {
            fs::create_dir_all(made).writing(made)?;
        }
        let is_stale = |path: &&PathBuf| by_short_path(&path.with_extension(""), UnixStream::connect).is_err();
        state::list(&folder)
            .iter()
            .filter(|path| is_old(path))
            .filter(is_stale)
            .for_each(|path| drop(fs::remove_file(path)));
        let socket = folder.join(state::new_run_id());
        let listener = by_short_path(&socket, UnixListener::bind).writing(&socket)?;
        listener
            .set_nonblocking(true)
            .and_then(|()| fs::set_permissions(&socket, fs::Permissions::from_mode(0o600)))
            .writing(&socket)?;
        Ok(Self { socket, listener })
    }

    /// `git add -A` would fail on a secret that it can't open, so inside the jail git ignores them.
    pub fn hide_secrets_from_git(&self, project: &Project, layout: &mut Layout) {
        let Some(git) = Repository::around(&project.root) else { return };
        let secrets = layout.covers.iter().filter(|(path, cover)| **cover == Cover::Hidden && **path != layout.scratch);
        let lines: String =
            secrets.filter_map(|(path, _)| path.strip_prefix(&git.top).ok()?.to_str()).map(ignore_line).collect();
        let (own, extended) = (git.common.join("info/exclude"), self.socket.with_extension("exclude"));
        if !lines.is_empty()
            && !own.is_symlink()
            && fs::read(&own).and_then(|text| fs::write(&extended, [text, lines.into()].concat())).is_ok()
        {
            layout.covers.insert(own, Cover::From(extended));
        }
    }
}

/// A broker that has only just made its socket is not yet listening.
fn is_old(path: &Path) -> bool {
    let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age.as_secs() > 60)
}

fn ignore_line(path: &str) -> String {
    let escaped = path
        .chars()
        .flat_map(|c| "*?[\\ ".contains(c).then_some('\\').into_iter().chain([if c == '\n' { '?' } else { c }]));
    "\n/".chars().chain(escaped).collect()
}

impl Drop for Station {
    fn drop(&mut self) {
        for path in [self.socket.clone(), self.socket.with_extension("exclude")] {
            let _ = fs::remove_file(path);
        }
    }
}
