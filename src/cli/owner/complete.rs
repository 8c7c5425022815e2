use crate::{error::Result, export::completion, project::Location, report};

#[derive(clap::Args)]
pub struct Args {
    /// The finished words after `pipeline`
    #[arg(last = true)]
    words: Vec<String>,
}

/// Outside a project, or with a broken file, there is nothing to offer and nothing to say.
pub fn run(args: &Args) -> Result<u8> {
    if let Ok(project) = Location::here().and_then(Location::load) {
        report::print(&completion::candidates(&project.manifest, &args.words))?;
    }
    Ok(0)
}
