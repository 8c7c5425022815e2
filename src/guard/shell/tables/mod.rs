//! What is known about other programs. Each list of words is separated by spaces.

mod interpreters;
mod tools;
mod wrappers;

pub(super) use self::{
    interpreters::{Interpreter, SHELLS, interpreter},
    tools::{COPIERS, COPY_VERBS, Role, Tool, tool},
    wrappers::{Wrapper, wrapper},
};
