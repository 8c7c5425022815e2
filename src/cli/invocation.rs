//! The command line of `pipeline`, split into the runner's few flags and the words of the call.
//!
//! The rest is matched against the task's own arguments by the code that also checks calls inside `tasks.yaml`.

use std::ffi::OsString;

use crate::{
    error::{Error, Outcome, Result},
    manifest::{RUNNER_FLAGS, Shape, Task},
    plan::Actor,
    report::Format,
    text,
};

const YES: &str = "--yes";

#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Version,
    Help(Option<String>),
    Attest(String),
    Call { task: String, words: Vec<String>, dry_run: bool },
}

/// The format is known even when the rest is wrong, so that the error comes in it.
pub fn parse(actor: Actor, args: Vec<OsString>) -> (Format, Result<Request>) {
    let has = |flag: &str| args.iter().take_while(|arg| *arg != "--").any(|arg| arg == flag);
    (Format { json: has("--json"), quiet: has("--quiet") }, request(actor, args))
}

/// `pipelinectl` takes `--yes` everywhere, so `run` ignores it, unless the task has a flag of that name.
pub fn drop_yes(task: &Task, words: &mut Vec<String>) {
    let is_named = task.args.get("yes").is_some_and(|arg| matches!(arg.shape(), Shape::Switch | Shape::Option));
    if !is_named && !task.args.values().flat_map(|arg| &arg.flags).any(|flag| flag.name == YES) {
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        words.extract_if(..end, |word| word == YES).for_each(drop);
    }
}

fn request(actor: Actor, args: Vec<OsString>) -> Result<Request> {
    let usage = |message: String| Error::new(Outcome::Usage, message, "pipeline help");
    let (mut words, mut dry_run, mut help, mut attest, mut ended) = (Vec::new(), false, false, false, false);
    for arg in args {
        let word = arg.into_string().map_err(|arg| usage(format!("the argument `{}` is not UTF-8", arg.display())))?;
        match word.as_str() {
            _ if ended => words.push(word),
            "--" => {
                ended = true;
                words.push(word);
            }
            "--json" | "--quiet" => {}
            YES if actor == Actor::Owner && words.is_empty() => {}
            "--dry-run" => dry_run = true,
            "--help" => help = true,
            "-h" if words.is_empty() => help = true,
            "--attest" => attest = true,
            "--version" if words.is_empty() => return Ok(Request::Version),
            flag if words.is_empty() && flag.starts_with('-') => {
                let near = text::did_you_mean(flag, RUNNER_FLAGS);
                return Err(usage(format!("`{}` is not a flag of pipeline{near}", text::shorten(flag, 80))));
            }
            _ => words.push(word),
        }
    }
    if words.first().is_some_and(|first| first == "--") && words.len() > 1 {
        words.swap(0, 1);
    }
    let mut words = words.into_iter();
    match (words.next(), words.len()) {
        (Some(task), 0) if attest => Ok(Request::Attest(task)),
        _ if attest => Err(usage("`--attest` takes one task's name, and nothing else".into())),
        (Some(first), 2..) if first == "help" => Err(usage("`help` takes one task's name at most".into())),
        (Some(first), _) if first == "help" => Ok(Request::Help(words.next())),
        (Some(task), _) if !help => Ok(Request::Call { task, words: words.collect(), dry_run }),
        (task, _) => Ok(Request::Help(task)),
    }
}
