//! `pipelinectl jail`: starting a command inside, and serving it until it ends.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs,
    io::{self, ErrorKind},
    os::{
        fd::AsFd,
        unix::{
            fs::PermissionsExt,
            net::{UnixListener, UnixStream},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::Command,
};

use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use super::{Program, client::by_short_path, handler, keep_up::KeepUp};
use crate::{
    error::{Error, Outcome, Result, StateResult},
    git::Repository,
    guard::perimeter::Perimeter,
    jail::{self, Cover, Door, Layout},
    manifest::Grants,
    project::Project,
    state,
    watchdog::{
        signals::{self, STOPPING, Signals},
        system, wait_readable, wire,
    },
};

const FOLDER: &str = "brokers";
/// Further requests wait their turn.
const MOST_HANDLERS: usize = 512;
const ALLOW_NAMESPACES: &str = "allow user namespaces: `sysctl user.max_user_namespaces=15000`; on Debian also \
    `kernel.unprivileged_userns_clone=1`; on Ubuntu 24.04 and later, give pipelinectl the AppArmor profile \
    `profile pipelinectl /path/to/pipelinectl flags=(unconfined) { userns, }`; in Docker, add \
    `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`";

/// This broker's files in `.pipeline/`, which go when it does.
struct Station {
    socket: PathBuf,
    listener: UnixListener,
}

/// Returns the command's exit code.
pub fn run(project: &Project, command: &[OsString], program: Program) -> Result<u8> {
    let (station, no_grants) = (Station::open(project)?, Grants::default());
    Perimeter::make_git_folders(&project.root);
    let perimeter = Perimeter::survey(project, &no_grants);
    let mut layout = perimeter.layout(&station.socket, None);
    station.hide_secrets_from_git(project, &mut layout);
    let forwarded = STOPPING.into_iter().chain([Signal::SIGUSR1, Signal::SIGUSR2]);
    let signals = Signals::catch(forwarded.clone().chain([Signal::SIGCHLD])).map_err(|cause| cant_start(&cause))?;
    let (agent, door) = start(&layout, &project.cwd, command)?;

    let (mut keep_up, mut handlers) = (Some(KeepUp::new(project, &no_grants, perimeter)), HashSet::new());
    let (mut door, mut code) = (Some(door), None);
    while code.is_none() {
        let listener = (handlers.len() < MOST_HANDLERS).then(|| station.listener.as_fd());
        let watcher = keep_up.as_ref().and_then(KeepUp::descriptor);
        let fds: Vec<_> = [signals.as_fd()].into_iter().chain(listener).chain(watcher).collect();
        wait_readable(&fds, keep_up.as_ref().and_then(KeepUp::patience));
        signals.drain();
        // The terminal sends these to the command itself.
        signals::take_keyboard_interrupt();
        for signal in forwarded.clone().filter(|signal| signals::take(*signal)) {
            let _ = kill(agent, signal);
        }
        keep_up.iter_mut().zip(&door).for_each(|(keep_up, door)| keep_up.attend(door, &station.socket));
        if let Some((stream, _)) = listener.and_then(|_| station.listener.accept().ok()) {
            // Only the fork gives these up.
            let serve = || {
                keep_up.take();
                door.take().is_some_and(|door| {
                    handler::serve(&stream, door, station.socket.clone(), &project.root, program).is_ok()
                })
            };
            handlers.extend(system::fork(serve));
        }
        code = reap(agent, &mut handlers);
    }
    // What the command left running in the background gets no more service.
    for handler in &handlers {
        let _ = kill(*handler, Signal::SIGTERM);
    }
    drop(station);
    for handler in handlers {
        let _ = waitpid(handler, None);
    }
    Ok(code.unwrap_or_default())
}

/// The command's exit code, once it has ended.
fn reap(agent: Pid, handlers: &mut HashSet<Pid>) -> Option<u8> {
    loop {
        let (child, code) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(child, code)) => (child, code),
            Ok(WaitStatus::Signaled(child, signal, _)) => (child, 128 + signal as i32),
            // A real-time signal, which nix has no name for, has ended one.
            Err(nix::errno::Errno::EINVAL) if kill(agent, None).is_err() => (agent, 128),
            _ => return None,
        };
        if child == agent {
            return u8::try_from(code).ok();
        }
        handlers.remove(&child);
    }
}

fn cant_start(cause: &io::Error) -> Error {
    let next = if cause.kind() == ErrorKind::Unsupported {
        ALLOW_NAMESPACES
    } else {
        "the jail needs Linux 5.12 or later, and read access to the paths that it covers"
    };
    Error::new(Outcome::Unmet, format!("the jail can't be built, so nothing was started: {cause}"), next)
}

/// The child reports twice: whether it is confined, and then, only if that fails, why the command did not start.
fn start(layout: &Layout, cwd: &Path, command: &[OsString]) -> Result<(Pid, Door)> {
    type Report = Result<(), (bool, String)>;
    let (ours, theirs) = UnixStream::pair().map_err(|cause| cant_start(&cause))?;
    let confine_and_run = || {
        let report = |cause: &io::Error| {
            wire::send(&theirs, &Report::Err((cause.kind() == ErrorKind::Unsupported, cause.to_string())), &[])
        };
        let confined = jail::build(layout).and_then(|door| {
            std::env::set_current_dir(cwd)?;
            // A jail without its broker would be a dead end.
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            wire::send(&theirs, &Report::Ok(()), &[door.user.as_fd(), door.mount.as_fd()])
        });
        report(&confined.err().unwrap_or_else(|| Command::new(&command[0]).args(&command[1..]).exec())).is_ok()
    };
    let agent = system::fork(confine_and_run).map_err(|cause| cant_start(&cause))?;
    drop(theirs);
    let door = match wire::receive::<Report>(&ours).map(|(report, fds)| (report, <[_; 2]>::try_from(fds))) {
        Ok((Ok(()), Ok([user, mount]))) => Door { user, mount },
        Ok((Err((true, why)), _)) => return Err(cant_start(&io::Error::new(ErrorKind::Unsupported, why))),
        Ok((Err((false, why)), _)) => return Err(cant_start(&io::Error::other(why))),
        _ => return Err(cant_start(&io::Error::other("its first process died"))),
    };
    if let Ok((Report::Err((_, why)), _)) = wire::receive(&ours) {
        let message = format!("`{}` could not start: {why}", command[0].display());
        return Err(Error::new(Outcome::Failed, message, "check its name, and that it is on PATH").with_code(127));
    }
    Ok((agent, door))
}

impl Station {
    fn open(project: &Project) -> Result<Self> {
        project.state.prepare()?;
        let folder = project.state.path(FOLDER);
        for made in [&folder, &project.state.path("logs")] {
            fs::create_dir_all(made).writing(made)?;
        }
        let is_stale = |path: &&PathBuf| by_short_path(&path.with_extension(""), UnixStream::connect).is_err();
        state::list(&folder)
            .iter()
            .filter(is_stale)
            .filter(|path| is_old(path))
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
    fn hide_secrets_from_git(&self, project: &Project, layout: &mut Layout) {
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
