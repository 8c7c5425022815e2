//! From a step's text to the program that runs it.
//!
//! Starting bash is the largest cost of a short step, so a line that bash would only split and execute is executed
//! directly. Anything in doubt goes to bash.

use std::{
    env,
    ffi::{CString, OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};

use super::environment::Variables;
use crate::watchdog::Command;

/// Without `--norc`, bash reads `~/.bashrc` when its stdin is a socket, as it is under some agent clients.
const BASH: [&str; 5] = ["bash", "--norc", "-euo", "pipefail", "-c"];

const KEYWORDS_AND_BUILTINS: &str = ". : alias bg bind break builtin caller case cd command compgen complete compopt \
    continue coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for \
    function getopts hash help history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray \
    readonly return select set shift shopt source suspend test then time times trap true type typeset ulimit umask \
    unalias unset until wait while";

pub struct Context<'a> {
    pub shell: Option<&'a [String]>,
    pub dir: &'a Path,
    /// The shell's `$0`.
    pub task: &'a str,
    /// The shell's `"$@"`, if the task has an argument with `many`.
    pub many: Option<&'a [String]>,
}

pub fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).unwrap_or_default()
}

/// The ways to start `text`, in the order to try them. Adds to `variables` what bash would.
pub fn commands(text: &str, context: &Context<'_>, variables: &mut Variables) -> Vec<Command> {
    let mut argv: Vec<&str> = context.shell.map_or(BASH.into(), |shell| shell.iter().map(String::as_str).collect());
    let shell = argv[0];
    argv.push(text);
    // A POSIX shell takes the word after its text for `$0`; other interpreters take it for the first argument.
    if shell.ends_with("sh") && !shell.ends_with("fish") && !shell.ends_with("pwsh") {
        argv.push(context.task);
    }
    argv.extend(context.many.into_iter().flatten().map(String::as_str));
    let path = variables.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let command = |program: &Path| Command { program: c_string(program), argv: argv.iter().map(c_string).collect() };

    if context.shell.is_none()
        && let Some(words) = plain_words(text, variables, context.many.unwrap_or_default())
        && let Some(program) = find_program(&words[0], &path, context.dir)
    {
        variables.insert("_".into(), program.clone().into());
        variables.entry("SHLVL".into()).or_insert_with(|| "0".into());
        let direct = Command { program: c_string(program), argv: words.iter().map(c_string).collect() };
        // The stand-in is seldom needed, so it is not worth a search of PATH.
        return vec![direct, command("/bin/bash".as_ref())];
    }
    let found = [&path, OsStr::new("/bin:/usr/bin")]
        .into_iter()
        .find_map(|path| find_program(shell.as_ref(), path, context.dir));
    vec![command(&found.unwrap_or_else(|| shell.into()))]
}

/// The words of `text`, if bash would do no more with it than this does.
fn plain_words(text: &str, variables: &Variables, many: &[String]) -> Option<Vec<OsString>> {
    let changes_bash = |name: &OsString| {
        name.to_str().is_some_and(|name| {
            name.starts_with("BASH") || ["SHELLOPTS", "EXECIGNORE", "POSIXLY_CORRECT"].contains(&name)
        })
    };
    let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "_./:=+,@-".contains(c));
    let mut tokens = text.trim_matches([' ', '\t', '\n']).split([' ', '\t']).filter(|token| !token.is_empty());
    let program =
        tokens.next().filter(|word| is_plain(word) && !word.contains('=') && !word.starts_with(['-', '+']))?;
    if KEYWORDS_AND_BUILTINS.split(' ').any(|reserved| reserved == program) || variables.keys().any(changes_bash) {
        return None;
    }
    let mut words = vec![program.into()];
    for token in tokens {
        match token.strip_prefix("\"$").and_then(|rest| rest.strip_suffix('"')) {
            Some("@") => words.extend(many.iter().map(Into::into)),
            // Bash gives meanings of its own to many upper-case names, and to no argument's.
            Some(name) if is_argument_name(name) => words.push(variables.get(OsStr::new(name))?.clone()),
            None if is_plain(token) => words.push(token.into()),
            _ => return None,
        }
    }
    Some(words)
}

fn is_argument_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// As a shell in `dir` would spell it.
fn find_program(name: &OsStr, path: &OsStr, dir: &Path) -> Option<PathBuf> {
    let runs = |candidate: &PathBuf| {
        let full = dir.join(candidate);
        access(&full, AccessFlags::X_OK).is_ok() && full.is_file()
    };
    if name.as_bytes().contains(&b'/') {
        return Some(name.into()).filter(runs);
    }
    // Bash expands `~` in PATH, and has a default for an empty one.
    let mut folders = env::split_paths(path)
        .take_while(|folder| !path.is_empty() && !folder.as_os_str().as_bytes().starts_with(b"~"));
    folders.find_map(|folder| Some(Path::new(".").join(folder).join(name)).filter(runs))
}
