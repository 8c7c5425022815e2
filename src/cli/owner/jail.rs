use std::ffi::OsString;

use crate::{
    broker::{self, Operation},
    cli::agent,
    error::Result,
    jail,
    project::Location,
    report::{Format, Reporter},
};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's client, or any other command
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

pub fn run(Args { command }: &Args) -> Result<u8> {
    let project = super::project()?;
    Location::hold(&project)?;
    if !jail::can_scope_signals() {
        let gap = "this kernel can't stop signals from leaving the jail (that takes Linux 6.12 with Landlock)";
        Reporter::new(Format::default()).note(gap);
    }
    broker::run(&project, command, |operation| match operation {
        Operation::Call(words) => agent::main(words),
        Operation::Control(words) => super::main(words),
        Operation::Hook(payload) => super::hook::answer(&payload),
    })
}
