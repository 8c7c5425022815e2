//! A task with validated arguments.

use std::path::{Path, PathBuf};

use super::Scope;
use crate::{
    error::{Error, Outcome, Result},
    event::CallId,
    manifest::{self, Arg, CallSpec, Input, Shape, Task, Value, Word},
    paths, text,
};

pub struct Call<'a> {
    pub id: CallId,
    pub task: &'a Task,
    /// Parallel to the task's arguments. Paths are relative to the project root.
    values: Vec<Vec<Value>>,
}

impl<'a> Call<'a> {
    /// Paths among `inputs` are read from the folder `base`.
    pub(super) fn new(scope: Scope<'a>, index: usize, inputs: Vec<Input>, base: &Path) -> Result<Self> {
        let (name, task) = scope.manifest.tasks.get_index(index).expect("an index comes from this manifest");
        let refuse =
            |why| Error::new(Outcome::Usage, format!("`{name}`: {why}"), scope.actor.way_to(task, &task.usage(name)));
        let mut values = manifest::bind(task, inputs).map_err(refuse)?;
        for value in values.iter_mut().flatten().filter(|value| value.is_path) {
            let base = if value.is_default { scope.root } else { base };
            value.text = inside_project(scope, base, &value.text).map_err(refuse)?;
        }
        let parts = values.iter().flat_map(|all| all.iter().map(|value| value.text.as_str()).chain(["\0"]));
        let key = text::digest([name.as_str()].into_iter().chain(parts));
        let mut call = Self { id: CallId { task: name.clone(), call: String::new(), key }, task, values };
        call.id.call = call.spelt_from(scope.root, scope.root);
        Ok(call)
    }

    pub(super) fn callee(&self, scope: Scope<'a>, spec: &CallSpec) -> Result<Self> {
        let (index, _, callee) = scope.manifest.tasks.get_full(&spec.task).expect("calls are checked at load");
        let base = scope.root.join(&self.task.origin.folder);
        let mut inputs = Vec::new();
        for word in &spec.words {
            match word {
                Word::Literal(text) => inputs.push(Input::Typed(text.clone())),
                Word::Argument(name) => {
                    let (position, _, arg) = self.task.args.get_full(name).expect("calls are checked at load");
                    let values = &self.values[position];
                    let is_switch = |arg: &Arg| arg.shape() == Shape::Switch;
                    if is_switch(arg) && callee.args.get(name).is_some_and(is_switch) {
                        inputs.extend(values.iter().map(|_| Input::Typed(Arg::long_flag(name))));
                    } else if is_switch(arg) && values.is_empty() {
                        inputs.push(Input::Value(String::new()));
                    } else {
                        inputs.extend(values.iter().map(|value| Input::Value(seen_from(value, scope.root, &base))));
                    }
                }
            }
        }
        Self::new(scope, index, inputs, &base).map_err(|error| {
            let message = format!("`{}` calls {}", self.id.task, error.message);
            Error { message, next: format!("{} {}", scope.actor.program(), self.task.usage(&self.id.task)), ..error }
        })
    }

    /// Each argument with its values, paths as seen from `dir`.
    pub fn arguments(&self, root: &Path, dir: &Path) -> impl Iterator<Item = (&'a str, &'a Arg, Vec<String>)> {
        let seen = move |value: &Value| seen_from(value, root, dir);
        let pairs = self.task.args.iter().zip(&self.values);
        pairs.map(move |((name, arg), values)| (name.as_str(), arg, values.iter().map(seen).collect()))
    }

    /// The words to type after `pipeline` in the folder `dir` to make this call again.
    pub fn spelt_from(&self, root: &Path, dir: &Path) -> String {
        let (mut words, mut positional, mut needs_dashes) = (vec![self.id.task.clone()], Vec::new(), false);
        for ((name, arg, texts), values) in self.arguments(root, dir).zip(&self.values) {
            let given = texts.into_iter().zip(values).filter(|(_, value)| !value.is_default).map(|(text, _)| text);
            for text in given {
                match arg.shape() {
                    Shape::Switch => words.push(Arg::long_flag(name)),
                    Shape::Option => words.push(format!("{}={text}", Arg::long_flag(name))),
                    Shape::Positional | Shape::Many => {
                        needs_dashes |= text.starts_with('-') && !arg.flags.iter().any(|flag| flag.name == text);
                        positional.push(text);
                    }
                }
            }
        }
        words.extend(needs_dashes.then(|| "--".into()));
        text::command_line(words.into_iter().chain(positional))
    }
}

/// A value's text, or the way to it from `dir` if it is a path.
fn seen_from(value: &Value, root: &Path, dir: &Path) -> String {
    if !value.is_path || dir == root {
        return value.text.clone();
    }
    let (path, suffix) = split_suffix(&value.text);
    paths::relative(&paths::normalize(&root.join(path)), &paths::resolve(dir)) + suffix
}

/// Splits off a test selector such as `::test_name`.
fn split_suffix(text: &str) -> (&str, &str) {
    text.split_at(text.find("::").unwrap_or(text.len()))
}

fn inside_project(scope: Scope<'_>, base: &Path, text: &str) -> Result<String, String> {
    let (path, suffix) = split_suffix(text);
    let shown = text::shorten(text, 200);
    // A program that knows no selectors would read the whole text as a path.
    if suffix.split('/').any(|part| part == "..") {
        return Err(format!("the path `{shown}` has `..` after its `::`"));
    }
    let real = paths::resolve(&base.join(path));
    if !real.starts_with(scope.root) || !paths::resolve(&base.join(text)).starts_with(scope.root) {
        return Err(format!("the path `{shown}` leads outside the project"));
    }
    let is_secret = |path: &PathBuf| {
        path.strip_prefix(scope.root).is_ok_and(|inner| scope.manifest.guard.secrets.has(inner, path.is_dir()))
    };
    let handed_on = paths::relative(&real, scope.root) + suffix;
    let readings = [base.join(path), base.join(text), scope.root.join(&handed_on)];
    if readings.iter().flat_map(|path| [paths::normalize(path), paths::resolve(path)]).any(|path| is_secret(&path)) {
        return Err(format!(
            "the path `{shown}` is a secret (see `guard.secrets`), which no task takes as an argument"
        ));
    }
    Ok(handed_on)
}
