use crate::{error::Result, export, report};

#[derive(clap::Args)]
pub struct Args {
    what: What,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    /// Make targets for every task, to save as tasks.mk and include
    Make,
    /// The contract for an agent, to save as SPEC.md
    Spec,
}

pub fn run(args: &Args) -> Result<u8> {
    report::print(&match args.what {
        What::Spec => export::spec::render(&super::project()?.manifest),
        What::Make => export::make::render(&super::project()?.manifest),
    })?;
    Ok(0)
}
