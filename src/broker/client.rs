//! Inside the jail: handing this process's work to the broker.

use std::{
    env,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
};

use nix::sys::signal::Signal;

use super::{Operation, Request};
use crate::{
    error::{Error, Outcome, Result},
    guard::perimeter::SOCKET,
    jail,
    project::Location,
    watchdog::{
        signals::{STOPPING, Signals},
        wait_readable, wire,
    },
};

/// The broker's socket, if this process is in a jail of that project. No variable says so, since a variable can be lost.
pub fn find(location: &Location) -> Option<PathBuf> {
    Some(location.state().path(SOCKET)).filter(|socket| jail::service().is_none() && socket.exists())
}

/// Returns the operation's exit code.
pub fn forward(socket: &Path, operation: Operation) -> Result<u8> {
    exchange(socket, operation).map_err(|cause| {
        let message = format!("the jail's broker gave no answer: {cause}");
        Error::new(Outcome::Io, message, "try once more; then ask the owner to restart `pipelinectl jail`")
    })
}

/// A socket's path may have only about 100 bytes, so it is reached through its open folder.
pub(super) fn by_short_path<T>(socket: &Path, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(socket.parent().unwrap_or(socket))?;
    open(Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(socket.file_name().unwrap_or_default()))
}

fn exchange(socket: &Path, operation: Operation) -> io::Result<u8> {
    let mut signals = Signals::catch(STOPPING.into_iter().chain([Signal::SIGCONT]))?;
    let mut stream = by_short_path(socket, UnixStream::connect)?;
    let request = Request {
        operation,
        cwd: env::current_dir().unwrap_or_default(),
        wants_no_colour: env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()),
        git_index: env::var_os("GIT_INDEX_FILE"),
    };
    wire::send(&stream, &request, &[io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()])?;
    while !wait_readable(&[stream.as_fd(), signals.as_fd()], None)[0] {
        let _ = stream.write_all(&signals.as_bytes());
    }
    let mut code = [0];
    stream.read_exact(&mut code).map(|()| code[0])
}
