//! A call of one task by another, as written in `pre`, `post`, `finally` or `requires`.

use std::{fmt, str::FromStr};

use super::value::from_text;

/// A task's name and its arguments, where a whole word `$name` stands for an argument of the caller.
#[derive(Clone, Debug)]
pub struct CallSpec {
    pub task: String,
    pub words: Vec<Word>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Literal(String),
    Argument(String),
}

impl FromStr for CallSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut words = shlex::split(text).ok_or("this call has an unclosed quote")?.into_iter();
        let task = words.next().ok_or("this call names no task")?;
        let word = |word: String| match word.strip_prefix('$') {
            Some(name) => Ok(Word::Argument(name.into())),
            None if word.contains('$') => Err(format!("`{word}`: `$name` works only as a whole word of a call")),
            None => Ok(Word::Literal(word)),
        };
        Ok(Self { task, words: words.map(word).collect::<Result<_, _>>()? })
    }
}

impl CallSpec {
    /// The words to give `pipeline`, with `argument` for each `$name`.
    pub fn spelt_with(&self, argument: &str) -> Vec<String> {
        let word = |word: &Word| if let Word::Literal(text) = word { text.clone() } else { argument.into() };
        [self.task.clone()].into_iter().chain(self.words.iter().map(word)).collect()
    }
}

impl fmt::Display for CallSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.task)?;
        self.words.iter().try_for_each(|word| match word {
            Word::Literal(text) => write!(f, " {}", crate::text::quote(text)),
            Word::Argument(name) => write!(f, " ${name}"),
        })
    }
}

from_text!(CallSpec, "a task's name and its arguments");
