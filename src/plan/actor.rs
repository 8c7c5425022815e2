//! Who makes a call.

use crate::manifest::{Permission, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// Through `pipeline`.
    Agent,
    /// Through `pipelinectl run`, which needs no permission.
    Owner,
}

impl Actor {
    /// What is typed before a task's name.
    pub fn program(self) -> &'static str {
        match self {
            Self::Agent => "pipeline",
            Self::Owner => "pipelinectl run",
        }
    }

    pub fn may_call(self, task: &Task) -> bool {
        !task.internal && (self == Self::Owner || task.strictest != Permission::Never)
    }

    /// How to get `task` run, given the words of the call.
    pub fn way_to(self, task: &Task, words: &str) -> String {
        if self.may_call(task) {
            format!("{} {words}", self.program())
        } else {
            format!("ask the owner to run: {} {words}", Self::Owner.program())
        }
    }
}
