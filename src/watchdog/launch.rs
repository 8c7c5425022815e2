//! One process to start, and starting it.

use std::{
    ffi::{CString, OsStr},
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    time::Duration,
};

use nix::{
    fcntl::OFlag,
    spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn},
    sys::{
        signal::{SigSet, Signal},
        stat::Mode,
    },
    unistd::{Pid, chdir},
};
use serde::{Deserialize, Serialize};

use super::system;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub program: CString,
    pub argv: Vec<CString>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The first that starts is the step. The shell stands behind a direct command, to run a script with no `#!`
    /// and to word a failure as it always does.
    pub commands: Vec<Command>,
    /// As `NAME=value`.
    pub env: Vec<CString>,
    pub dir: CString,
    /// The name that the step can attest to.
    pub task: String,
    pub grace: Duration,
    pub detach: bool,
    pub closed_stdin: bool,
    /// The process group to join in order to share its terminal. Other steps get a session of their own, where
    /// reading a terminal can't stop them with SIGTTIN.
    pub foreground: Option<i32>,
}

impl Launch {
    pub(super) fn spawn(&self, stdout: BorrowedFd<'_>, stderr: BorrowedFd<'_>) -> Result<Pid, String> {
        let shown = |name: &CString| OsStr::from_bytes(name.as_bytes()).display().to_string();
        chdir(self.dir.as_c_str()).map_err(|cause| format!("its folder {}: {}", shown(&self.dir), cause.desc()))?;
        let (actions, attributes) = self.settings(stdout, stderr).map_err(nix::errno::Errno::desc)?;
        let mut failure = String::new();
        for Command { program, argv } in &self.commands {
            match posix_spawn(program.as_c_str(), &actions, &attributes, argv, &self.env) {
                Ok(process) => return Ok(process),
                Err(cause) => failure = format!("{}: {}", shown(program), cause.desc()),
            }
        }
        Err(failure)
    }

    fn settings(
        &self,
        stdout: BorrowedFd<'_>,
        stderr: BorrowedFd<'_>,
    ) -> nix::Result<(PosixSpawnFileActions, PosixSpawnAttr)> {
        let mut actions = PosixSpawnFileActions::init()?;
        actions.add_dup2(stdout.as_raw_fd(), 1)?;
        actions.add_dup2(stderr.as_raw_fd(), 2)?;
        if self.closed_stdin {
            actions.add_open(0, c"/dev/null", OFlag::O_RDONLY, Mode::empty())?;
        }
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_sigmask(&SigSet::empty())?;
        attributes.set_sigdefault(&Signal::SIGPIPE.into())?;
        let placement = match self.foreground {
            Some(group) => {
                attributes.set_pgroup(Pid::from_raw(group)).map(|()| PosixSpawnFlags::POSIX_SPAWN_SETPGROUP)?
            }
            None => PosixSpawnFlags::from_bits_retain(system::SPAWN_SETSID),
        };
        attributes
            .set_flags(placement | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF)?;
        Ok((actions, attributes))
    }
}
