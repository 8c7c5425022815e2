//! The builtins that change the shell's own state, or run text.

use super::{Shell, Stream, among, options::Options, unknown};
use crate::{
    guard::action::{Action, UNKNOWN},
    paths,
};

impl Shell<'_> {
    /// `None` if `words` is no such builtin.
    pub(super) fn builtin(&mut self, words: &[String], input: &Stream) -> Option<Stream> {
        let (name, args) = (words[0].as_str(), &words[1..]);
        if !among("cd pushd popd read mapfile readarray set shift exit eval trap alias source .", name) {
            return None;
        }
        self.record(words, name == "eval", input);
        let operands = Options::parse(args, if name == "read" { "-d -p -n -t -u" } else { "-o" }).operands;
        match (name, operands.first().map(String::as_str)) {
            ("popd", _) | ("cd", Some("-")) => self.change_folder(&self.variable("OLDPWD").concat()),
            ("cd" | "pushd", folder) => self.change_folder(folder.unwrap_or("~")),
            ("read", _) => {
                let line = input.lines().into_iter().next().unwrap_or_else(unknown);
                for name in &operands {
                    self.set(name, vec![if operands.len() == 1 { line.clone() } else { unknown() }]);
                }
            }
            ("mapfile" | "readarray", Some(name)) => self.set(name, self.thinned(input.lines())),
            ("set", Some(_)) => self.set("@", operands),
            ("shift", _) => self.set("@", self.variable("@").into_iter().skip(1).collect()),
            ("exit", _) => self.scope.cwd_if_failed = None,
            ("eval", _) => return Some(self.script(&args.join(" "), input)),
            ("trap", Some(text)) if text != "-" && operands.len() > 1 => {
                drop(self.subshell(|shell| shell.script(text, input)));
            }
            ("alias", _) => {
                for (_, text) in operands.iter().filter_map(|word| word.split_once('=')) {
                    self.subshell(|shell| shell.script(text, input));
                }
            }
            ("source" | ".", Some(file)) => match self.stream_at(file, input) {
                Some(stream) => return Some(self.script_from(&stream)),
                None => self.actions.push(Action::Read(self.path(file))),
            },
            _ => {}
        }
        Some(Stream::silent())
    }

    pub(super) fn change_folder(&mut self, word: &str) {
        let folder = paths::normalize(&self.path(word));
        let may_make_it =
            |action: &Action| matches!(action, Action::Run(call) if !among("cd pushd echo ls pwd", &call.program));
        let is_missing = !word.contains(UNKNOWN) && !folder.is_dir() && !self.actions.iter().any(may_make_it);
        let before = std::mem::replace(&mut self.scope.cwd, folder);
        self.set("OLDPWD", vec![before.to_string_lossy().into()]);
        self.scope.cwd_if_failed = self.scope.cwd_if_failed.take().or(Some(before)).filter(|_| is_missing);
    }

    /// A shell that takes its commands from a stream.
    pub(super) fn script_from(&mut self, stream: &Stream) -> Stream {
        match stream {
            Stream::Text(text) => self.script(text, &Stream::Unknown),
            Stream::File => Stream::Unknown,
            Stream::Terminal => self.opaque("this starts a bare shell, and what is typed into it is never seen"),
            Stream::Unknown | Stream::Names(_) => {
                self.opaque("this feeds a shell commands that can't be known beforehand")
            }
        }
    }
}
