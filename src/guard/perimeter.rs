//! The policy as mounts: which paths a jail covers, and which of them a task's grants open.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::places::{ALWAYS_PROTECTED, Places, protected_in_git};
use crate::{
    jail::{Cover, Layout},
    manifest::{FILE_NAME, Grants, PathList, PathRule},
    paths,
    project::Project,
    state::{
        self, State,
        pins::{Mode, PinnedFile},
    },
};

/// In `.pipeline/`, and only inside a jail.
pub const SOCKET: &str = "broker";
/// The folders that hold these are other people's code, where a `*.pem` is a list of authorities.
const DEPENDENCY_MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];

pub struct Perimeter<'a> {
    project: &'a Project,
    places: Places<'a>,
    grants: &'a Grants,
    /// The topmost paths that any list names, as spelt.
    points: BTreeSet<PathBuf>,
    /// The folders that were searched.
    pub folders: Vec<PathBuf>,
}

impl<'a> Perimeter<'a> {
    /// Makes the listed folders that don't exist yet, since only what exists can be covered.
    pub fn survey(project: &'a Project, grants: &'a Grants) -> Self {
        let (root, policy) = (&project.root, &project.manifest.guard);
        let places = Places::new(root, policy);
        let mut this = Self { project, points: places.fixed().collect(), places, grants, folders: Vec::new() };
        let mut pending = vec![root.clone()];
        for list in [&policy.secrets, &policy.protected, &grants.read, &grants.write] {
            for rule in list.rules() {
                let Some(path) = this.places.base_of(rule).map(|base| base.join(rule.fixed_part())) else { continue };
                if rule.is_fixed() && rule.is_for_folders() && !rule.in_home && paths::resolve(&path) == path {
                    let _ = fs::create_dir_all(&path);
                }
                if rule.is_fixed() || is_whole_folder(list, rule) {
                    this.points.insert(path);
                } else if rule.in_home {
                    let pattern = this
                        .places
                        .home
                        .iter()
                        .map(|home| format!("{}/{}", glob::Pattern::escape(&home.to_string_lossy()), rule.glob()));
                    this.points.extend(
                        pattern.flat_map(|pattern| glob::glob(&pattern)).flatten().flatten().collect::<Vec<_>>(),
                    );
                }
            }
        }
        while let Some(folder) = pending.pop() {
            pending.extend(this.search(&folder));
            this.folders.push(folder);
        }
        this
    }

    /// Returns the folders in it that must be searched too.
    fn search(&mut self, folder: &Path) -> Vec<PathBuf> {
        let entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
        let is_marked = |entry: &fs::DirEntry| DEPENDENCY_MARKS.iter().any(|mark| entry.file_name() == *mark);
        if folder != self.project.root && entries.iter().any(is_marked) {
            return Vec::new();
        }
        let (inherited, mut deeper) = (self.cover(folder, true), Vec::new());
        for entry in
            entries.iter().filter(|entry| ![".git", state::FOLDER].iter().any(|name| entry.file_name() == *name))
        {
            let (path, is_dir) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            let cover = self.cover(&path, is_dir);
            let inside = path.strip_prefix(&self.project.root).unwrap_or(&path);
            let may_differ = match cover {
                None => entry.file_name() != "node_modules",
                Some(Cover::Hidden) => self.grants.read.may_reach(inside),
                Some(_) => self.project.manifest.guard.secrets.may_reach(inside) || self.grants.write.may_reach(inside),
            };
            deeper.extend((is_dir && may_differ).then(|| path.clone()));
            self.points.extend((cover != inherited).then_some(path));
        }
        deeper
    }

    /// What becomes of a path; `None` if no list names it.
    pub fn cover(&self, path: &Path, is_dir: bool) -> Option<Cover> {
        let policy = &self.project.manifest.guard;
        let on = |list: &PathList| {
            let whole = || {
                list.rules().any(|rule| {
                    is_whole_folder(list, rule)
                        && self.places.base_of(rule).is_some_and(|base| base.join(rule.fixed_part()) == path)
                })
            };
            !list.is_empty() && (self.places.listed(list, path, is_dir).is_some() || (is_dir && whole()))
        };
        let (is_secret, may_read) = (on(&policy.secrets), on(&self.grants.read));
        if is_secret && !may_read {
            Some(Cover::Hidden)
        } else if path.ends_with(FILE_NAME) || self.is_always_protected(path) {
            Some(Cover::ReadOnly)
        } else if on(&self.grants.write) {
            Some(Cover::Writable)
        } else {
            (may_read || on(&policy.protected)).then_some(Cover::ReadOnly)
        }
    }

    /// The others that are always protected have fixed places, so a search need not test for them.
    fn is_always_protected(&self, path: &Path) -> bool {
        self.points.contains(path)
            && (self.places.listed(&ALWAYS_PROTECTED, path, true).is_some()
                || self.places.of_git().iter().any(|kept| kept == path))
    }

    /// `socket` is the broker's. With `pinned`, nothing else of the project shows but what is protected or granted.
    pub fn layout(&self, socket: &Path, pinned: Option<Vec<PinnedFile>>) -> Layout {
        let (root, state) = (&self.project.root, &self.project.state);
        let mut layout =
            Layout { covers: own_files(state, socket).collect(), scratch: state.path("").components().collect() };
        layout.covers.extend(pinned.is_some().then(|| (root.clone(), Cover::Hidden)));
        let is_shown = |point: &&PathBuf| {
            let is_for_the_agent =
                point.starts_with(root) && self.is_always_protected(point) && **point != root.join(FILE_NAME);
            !(point.starts_with(&layout.scratch) || (pinned.is_some() && is_for_the_agent))
        };
        let shown: Vec<_> = self
            .points
            .iter()
            .filter(is_shown)
            .filter_map(|point| Some((point, point.symlink_metadata().ok()?)))
            .collect();
        for (point, file) in shown {
            let Some(cover) = self.cover(point, file.is_dir() || file.is_symlink()) else { continue };
            let real = paths::resolve(point);
            if real != *point {
                hold_links(&mut layout, point);
                // A link that the agent could have made must open nothing.
                if cover == Cover::Writable
                    || (pinned.is_some() && real.starts_with(root))
                    || self.cover(&real, real.is_dir()) == Some(Cover::Hidden)
                {
                    continue;
                }
            }
            // A file that is a mount point can't be replaced by a rename.
            let is_needless = match (&cover, layout.above(&real)) {
                (Cover::Writable, None | Some(Cover::Writable)) => !file.is_dir(),
                (cover, above) => above == Some(cover),
            };
            if !is_needless && !root.starts_with(&real) {
                layout.covers.insert(real, cover);
            }
        }
        for PinnedFile { path, content, mode } in pinned.into_iter().flatten() {
            let path = root.join(path);
            if self.cover(&path, false) != Some(Cover::Hidden) && layout.above(&path) == Some(&Cover::Hidden) {
                layout.covers.entry(path).or_insert(match mode {
                    Mode::Link => Cover::Link(std::ffi::OsStr::from_bytes(&content).into()),
                    _ => Cover::File { content, is_executable: mode == Mode::Executable },
                });
            }
        }
        layout
    }

    /// Makes the folders in which the agent could otherwise plant a seal or a hook.
    pub fn make_git_folders(root: &Path) {
        for folder in protected_in_git(root).iter().filter(|path| path.ends_with("pipeline") || path.ends_with("hooks"))
        {
            let _ = fs::create_dir(folder);
        }
    }
}

/// `data/*` and `data/**` are `data/`, unless something is excepted.
fn is_whole_folder(list: &PathList, rule: &PathRule) -> bool {
    let rest = rule.fixed_part().to_str().and_then(|folder| rule.glob().strip_prefix(folder));
    matches!(rest, Some("/*" | "/**")) && !list.0.iter().any(PathRule::is_exception)
}

/// Keeps the links on the way to a covered path from being pointed elsewhere.
fn hold_links(layout: &mut Layout, path: &Path) {
    for (link, target) in path.ancestors().filter_map(|link| Some((link, fs::read_link(link).ok()?))) {
        let Some(link) = link.parent().zip(link.file_name()).map(|(folder, name)| paths::resolve(folder).join(name))
        else {
            continue;
        };
        let cover = if layout.above(&link) == Some(&Cover::Hidden) { Cover::Link(target) } else { Cover::ReadOnly };
        layout.covers.insert(link, cover);
    }
}

/// The state is hidden, since even a reader could hold its locks. Granted tasks run the two programs, so those are fixed.
fn own_files(state: &State, socket: &Path) -> impl Iterator<Item = (PathBuf, Cover)> {
    let programs = std::env::current_exe().into_iter().flat_map(|exe| [exe.with_file_name("pipeline"), exe]);
    let shown =
        [state.path("logs"), state.path(".gitignore")].into_iter().chain(programs).map(|path| (path, Cover::ReadOnly));
    [(state.path("").components().collect(), Cover::Hidden), (state.path(SOCKET), Cover::From(socket.into()))]
        .into_iter()
        .chain(shown)
}
