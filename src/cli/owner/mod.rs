//! `pipelinectl`: the owner's program, a file for each subcommand.

mod complete;
mod export;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use crate::{
    error::{Outcome, Result},
    project::{Location, Project},
    report::{Format, Reporter},
};

/// The owner's side of `pipeline`.
#[derive(Parser)]
#[command(name = "pipelinectl", version, no_binary_name = true, bin_name = "pipelinectl")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text
    #[arg(long, global = true)]
    json: bool,
    /// Answer yes to the prompts
    #[arg(long, short, global = true)]
    yes: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print a file that is derived from tasks.yaml
    Export(export::Args),
    /// List the words that may follow, for the completion scripts
    #[command(hide = true)]
    Complete(complete::Args),
}

/// The flags that every subcommand shares.
#[derive(Clone, Copy)]
struct Options {
    json: bool,
    yes: bool,
}

pub fn main(args: Vec<OsString>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(stop) => {
            let _ = stop.print();
            return if stop.use_stderr() { Outcome::Usage.exit_code() } else { 0 };
        }
    };
    let options = Options { json: cli.json, yes: cli.yes };
    let result = match cli.command {
        Command::Export(args) => export::run(&args),
        Command::Complete(args) => complete::run(&args),
    };
    result.unwrap_or_else(|error| Reporter::new(Format { json: options.json, quiet: false }).finish(&Err(error)))
}

fn project() -> Result<Project> {
    let project = Location::here()?.load()?;
    let mut reporter = Reporter::new(Format::default());
    project.notes.iter().for_each(|note| reporter.note(note));
    Ok(project)
}
