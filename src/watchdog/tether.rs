//! Tying a runner's life to its caller's, even if the caller is killed.

use std::{os::unix::process::CommandExt, process::Command};

use nix::{
    errno::Errno,
    unistd::{Pid, getppid, setsid},
};

/// The process gets TERM when the thread that spawns it ends (on Linux alone). In a session of its own, it is out of
/// reach of the caller's terminal, and a KILL to the caller's group still leaves it time to clean up.
pub fn to_this_thread(command: &mut Command) {
    let parent = Pid::this();
    let tie = move || {
        setsid()?;
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGTERM)?;
        // The parent may have died before the tie was made.
        if getppid() == parent { Ok(()) } else { Err(Errno::ESRCH.into()) }
    };
    // SAFETY: `tie` only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(tie) };
}
