//! The `gates` section: what must hold after an edit, before an agent stops, and in a commit.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Arg, CallSpec, CommitGate, Manifest, PathList, Permission, Step, Task,
    diagnostic::Problem,
    graph,
    validate::{Checked, require},
};

/// Checks that an agent's work must pass.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gates {
    /// Tasks to run on each file that an agent edits.
    pub edit: Vec<EditGate>,
    /// What must hold before an agent stops, and before a commit.
    pub finish: Option<FinishGate>,
    /// What `pipelinectl scan` refuses.
    pub commit: Option<CommitGate>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditGate {
    /// The files that this is for; all if unset.
    pub files: Option<PathList>,
    /// The call, where `$file` stands for the edited file.
    pub task: CallSpec,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FinishGate {
    /// Tasks that must have passed, with no arguments, on the content as it is.
    pub tasks: Vec<String>,
    /// The content that counts; all that git does not ignore if unset.
    pub files: Option<PathList>,
    /// Paths that must be as the agent found them.
    pub unchanged: PathList,
}

pub(super) fn check(manifest: &Manifest) -> Checked {
    let Gates { edit, finish, commit } = &manifest.gates;
    let editor = Task { args: [("file".into(), Arg::default())].into(), ..Task::default() };
    let each = |call: &CallSpec, caller: &Task, place: [&str; 2], index: usize| {
        gate_call(manifest, caller, call)
            .map_err(|problem| problem.under(&["gates", place[0], place[1], &index.to_string()]))
    };
    for (index, gate) in edit.iter().enumerate() {
        gate_call(manifest, &editor, &gate.task)
            .map_err(|problem| problem.under(&["gates", "edit", &index.to_string(), "task"]))?;
    }
    if let Some(FinishGate { tasks, unchanged, .. }) = finish {
        require!(
            !tasks.is_empty() || !unchanged.is_empty(),
            ["gates", "finish"],
            "`finish` needs `tasks` or `unchanged`"
        );
        for (index, task) in tasks.iter().enumerate() {
            each(&CallSpec { task: task.clone(), words: Vec::new() }, &Task::default(), ["finish", "tasks"], index)?;
        }
    }
    let mut calls = commit.iter().flat_map(|gate| &gate.tasks).enumerate();
    calls.try_for_each(|(index, call)| each(call, &Task::default(), ["commit", "tasks"], index))
}

/// A gate runs unasked, and again and again.
fn gate_call(manifest: &Manifest, caller: &Task, call: &CallSpec) -> Checked {
    let (name, task) = (&call.task, &manifest.tasks[graph::call(manifest, caller, call)?]);
    require!(!task.internal, [], "`{name}` is internal, so a gate can't run it");
    require!(
        task.strictest == Permission::Always,
        [],
        "`{name}` needs the owner's permission, so it can't be a gate's task"
    );
    let (mut pending, mut seen) = (vec![name], HashSet::new());
    while let Some(reached) = pending.pop() {
        let task = &manifest.tasks[reached];
        if task.steps.iter().any(Step::is_irreversible) {
            return Err(Problem::new(
                &[],
                format!("`{name}` reaches an irreversible step, so it can't be a gate's task"),
            ));
        }
        pending.extend(
            task.calls().iter().flat_map(|(_, calls)| *calls).map(|call| &call.task).filter(|next| seen.insert(*next)),
        );
    }
    Ok(())
}

impl FinishGate {
    /// Whether a file, relative to the project root, is part of the content that the tasks must have passed on.
    pub fn counts(&self, file: &std::path::Path) -> bool {
        self.files.as_ref().is_none_or(|list| list.has(file, false))
    }
}

impl Gates {
    /// The names of the tasks that any gate relies on.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        let calls = self.edit.iter().map(|gate| &gate.task).chain(self.commit.iter().flat_map(|gate| &gate.tasks));
        calls.map(|call| &call.task).chain(self.finish.iter().flat_map(|gate| &gate.tasks)).map(String::as_str)
    }
}
