//! Matching the words of a call to a task's arguments. Loading checks calls with it, and planning runs them.

use super::{Arg, Kind, Shape, Task};
use crate::text::{did_you_mean, shorten};

pub enum Input {
    /// A word that may be a flag.
    Typed(String),
    /// The value of the caller's argument, which is never taken for one of the callee's options.
    Value(String),
    /// A value that only a run will know.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    pub text: String,
    pub is_path: bool,
    /// Not given by the caller, so a path is not read from the caller's folder.
    pub is_default: bool,
}

impl Value {
    fn new(text: String, kind: Kind) -> Self {
        Self { is_path: kind == Kind::Path && !text.is_empty(), text, is_default: false }
    }
}

/// The values of each argument, in the order declared.
pub fn bind(task: &Task, inputs: Vec<Input>) -> Result<Vec<Vec<Value>>, String> {
    let mut binder = Binder { task, values: vec![Vec::new(); task.args.len()], inputs: inputs.into_iter() };
    let mut options_ended = false;
    while let Some(input) = binder.inputs.next() {
        match input {
            Input::Typed(word) if !options_ended && word == "--" => options_ended = true,
            Input::Typed(word) if !options_ended && word.starts_with('-') && word != "-" => binder.flag(word)?,
            Input::Typed(word) | Input::Value(word) => binder.positional(Some(word))?,
            Input::Unknown => binder.positional(None)?,
        }
    }
    for ((name, arg), values) in task.args.iter().zip(&mut binder.values) {
        if values.is_empty() && arg.is_required() {
            return Err(format!("the argument `{name}` is missing: give {}", arg.usage(name)));
        }
        // Flags alone don't displace the default: `test -x` still means the default folder.
        if let Some(default) = arg.default.as_ref().filter(|default| !(arg.many && default.is_empty()))
            && has_only_flags(arg, values)
        {
            values.push(Value { is_default: true, ..Value::new(default.clone(), arg.kind()) });
        }
    }
    Ok(binder.values)
}

fn has_only_flags(arg: &Arg, values: &[Value]) -> bool {
    let mut rest = values.iter();
    while let Some(value) = rest.next() {
        match arg.flags.iter().find(|flag| flag.name == value.text) {
            Some(flag) if flag.value.is_some() => drop(rest.next()),
            Some(_) => {}
            None => return false,
        }
    }
    true
}

struct Binder<'a> {
    task: &'a Task,
    values: Vec<Vec<Value>>,
    inputs: std::vec::IntoIter<Input>,
}

impl<'a> Binder<'a> {
    fn args(&self) -> impl Iterator<Item = (usize, &'a str, &'a Arg)> + use<'a> {
        self.task.args.iter().enumerate().map(|(index, (name, arg))| (index, name.as_str(), arg))
    }

    fn next_positional(&self) -> Option<(usize, &'a str, &'a Arg)> {
        self.args()
            .find(|(index, _, arg)| arg.many || (arg.shape() == Shape::Positional && self.values[*index].is_empty()))
    }

    fn flag(&mut self, word: String) -> Result<(), String> {
        let (flag, attached) = word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
        let is_named = |arg: &Arg| matches!(arg.shape(), Shape::Option | Shape::Switch);
        let found = self.args().find(|(_, name, arg)| is_named(arg) && Arg::long_flag(name) == flag.replace('_', "-"));
        let Some((index, name, arg)) = found else {
            if self.listed_flag(&word)? {
                return Ok(());
            }
            return match self.next_positional() {
                Some((_, _, arg)) if arg.kind() == Kind::Int && word.parse::<i64>().is_ok() => {
                    self.positional(Some(word))
                }
                _ => Err(self.unknown_flag(flag)),
            };
        };
        if !self.values[index].is_empty() {
            return Err(format!("`{flag}` is given twice"));
        }
        let value = match arg.shape() {
            Shape::Switch if attached.is_some() => return Err(format!("`{flag}` takes no value")),
            Shape::Switch => Some("1".into()),
            _ => self.value_of(flag, attached)?,
        };
        self.accept(index, name, arg, value)
    }

    fn unknown_flag(&self, flag: &str) -> String {
        let mut known: Vec<String> = Vec::new();
        for (_, name, arg) in self.args() {
            known.extend(arg.flags.iter().map(|flag| flag.name.clone()));
            known.extend(matches!(arg.shape(), Shape::Option | Shape::Switch).then(|| Arg::long_flag(name)));
        }
        let known = known.iter().map(String::as_str).chain(super::RUNNER_FLAGS);
        let near = did_you_mean(flag, known.filter(|other| other.len() > 2 && *other != flag));
        let takes_dashes = |(_, _, arg): (_, _, &Arg)| !arg.many && arg.kind() == Kind::Text;
        let escape = if self.next_positional().is_some_and(takes_dashes) {
            "; put text that starts with `-` after `--`"
        } else {
            ""
        };
        format!("`{}` is not a flag of this task{escape}{near}", shorten(flag, 80))
    }

    fn value_of(&mut self, flag: &str, attached: Option<&str>) -> Result<Option<String>, String> {
        if let Some(value) = attached {
            return Ok(Some(value.into()));
        }
        match self.inputs.next() {
            Some(Input::Typed(value) | Input::Value(value)) => Ok(Some(value)),
            Some(Input::Unknown) => Ok(None),
            None => Err(format!("`{flag}` needs a value")),
        }
    }

    /// Takes `word` if it is one of the `flags` of the argument with `many`.
    fn listed_flag(&mut self, word: &str) -> Result<bool, String> {
        let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let found =
            self.args().find_map(|(index, _, arg)| Some((index, arg.flags.iter().find(|flag| flag.name == name)?)));
        let Some((index, flag)) = found else { return Ok(false) };
        self.values[index].push(Value::new(name.into(), Kind::Text));
        let Some((_, kind)) = flag.value else {
            return if attached.is_some() { Err(format!("`{name}` takes no value")) } else { Ok(true) };
        };
        let Some(value) = self.value_of(name, attached)? else { return Ok(true) };
        let is_flag_like = value.starts_with('-') && kind != Kind::Int;
        let checked = if is_flag_like { Kind::Word.admits(&value) } else { kind.admits(&value) };
        checked.map_err(|why| format!("`{name}`: `{}` {why}", shorten(&value, 80)))?;
        self.values[index].push(Value::new(value, kind));
        Ok(true)
    }

    fn positional(&mut self, word: Option<String>) -> Result<(), String> {
        let Some((index, name, arg)) = self.next_positional() else {
            let word = word.map_or("there".into(), |word| format!("`{}`", shorten(&word, 80)));
            return Err(format!("{word} is one argument too many"));
        };
        if arg.many
            && let Some(word) = word.as_deref().filter(|word| word.starts_with('-'))
        {
            if self.listed_flag(word)? {
                return Ok(());
            }
            if arg.choices.is_none() && !matches!(arg.kind(), Kind::Path | Kind::Int) {
                return Err(self.unknown_flag(word));
            }
        }
        self.accept(index, name, arg, word)
    }

    fn accept(&mut self, index: usize, name: &str, arg: &Arg, value: Option<String>) -> Result<(), String> {
        if let Some(value) = &value {
            arg.admits(value).map_err(|why| format!("argument `{name}`: `{}` {why}", shorten(value, 80)))?;
        }
        self.values[index].push(Value::new(value.unwrap_or_default(), arg.kind()));
        Ok(())
    }
}
