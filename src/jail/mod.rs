//! Namespaces and mounts: a view of the file system that a process can't get out of.
//!
//! Landlock can't say "all of the project but `data/`", so the paths are covered with mounts, in a user namespace that
//! needs no privilege.
#![allow(unsafe_code)]

mod layout;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::{
    os::{fd::OwnedFd, unix::process::CommandExt},
    path::PathBuf,
    process::Command,
    sync::OnceLock,
};

use nix::unistd::Pid;

pub use self::{
    layout::{Cover, Layout},
    system::*,
};
use crate::paths;

/// The way into the namespaces that the agent's own are copied from.
pub struct Door {
    pub user: OwnedFd,
    pub mount: OwnedFd,
}

/// Set in a process that serves a request from inside a jail. It is outside itself, so all that it starts must go in.
pub struct Service {
    pub door: Door,
    pub caller: Pid,
    /// The broker's socket, as seen from outside.
    pub socket: PathBuf,
}

static SERVICE: OnceLock<Service> = OnceLock::new();

/// Where a step runs.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Cell {
    /// With the agent's reach.
    Agents,
    Own(Layout),
}

pub fn serve(service: Service) {
    let _ = SERVICE.set(service);
}

pub fn service() -> Option<&'static Service> {
    SERVICE.get()
}

/// The process on whose behalf this one acts.
pub fn caller() -> Pid {
    service().map_or_else(Pid::this, |service| service.caller)
}

/// In the service of a jail, makes a helper such as git run with the agent's reach: the agent can plant code for it.
pub fn confine(command: &mut Command) {
    if service().is_none() {
        return;
    }
    let dir = paths::resolve(command.get_current_dir().unwrap_or("/".as_ref()));
    let dir = std::ffi::CString::new(dir.into_os_string().into_encoded_bytes()).unwrap_or_default();
    // SAFETY: joining makes system calls only, and allocates nothing.
    unsafe { command.pre_exec(move || Cell::Agents.enter().and_then(|()| Ok(nix::unistd::chdir(dir.as_c_str())?))) };
}
