//! The rules between tasks: every call fits its callee, and none leads back to its caller.

use super::{
    CallSpec, Manifest, Permission, Shape, Task, Word,
    bind::{self, Input},
    diagnostic::Problem,
    validate::{Checked, require},
};
use crate::text::did_you_mean;

struct Edge {
    key: &'static str,
    position: usize,
    callee: usize,
}

/// Also gives each task the strictest permission that it can reach.
pub(super) fn check(manifest: &mut Manifest) -> Checked {
    let strictest = traverse(manifest)?;
    manifest.tasks.values_mut().zip(strictest).for_each(|(task, permission)| task.strictest = permission);
    Ok(())
}

fn traverse(manifest: &Manifest) -> Result<Vec<Permission>, Problem> {
    let mut edges = Vec::with_capacity(manifest.tasks.len());
    for (name, task) in &manifest.tasks {
        edges.push(edges_of(manifest, task).map_err(|problem| problem.under(&["tasks", name]))?);
    }
    let name = |index| manifest.tasks.get_index(index).map_or("", |(name, _)| name.as_str());
    let at = |task, edge: &Edge, message| {
        Problem::new(&["tasks", name(task), edge.key, &edge.position.to_string()], message)
    };

    // Depth first, on a stack of our own: a chain may be as long as the file.
    let mut open = vec![false; edges.len()];
    let mut unrepeatable: Vec<Option<bool>> = vec![None; edges.len()];
    let mut strictest: Vec<_> = manifest.tasks.values().map(|task| task.permission).collect();
    let mut stack: Vec<(usize, usize)> = Vec::new();
    for start in 0..edges.len() {
        stack.push((start, 0));
        while let Some((task, done)) = stack.pop() {
            open[task] = true;
            let Some(edge) = edges[task].get(done) else {
                let own = manifest.tasks[task].steps.iter().any(super::Step::must_not_repeat);
                unrepeatable[task] =
                    Some(own || edges[task].iter().any(|edge| unrepeatable[edge.callee] == Some(true)));
                strictest[task] = edges[task].iter().map(|edge| strictest[edge.callee]).fold(strictest[task], Ord::max);
                open[task] = false;
                continue;
            };
            match unrepeatable[edge.callee] {
                None if open[edge.callee] => {
                    let path =
                        stack.iter().map(|(task, _)| *task).chain([task]).skip_while(|task| *task != edge.callee);
                    let cycle: Vec<_> = path.chain([edge.callee]).map(name).collect();
                    return Err(at(task, edge, format!("these tasks form a cycle: {}", cycle.join(" -> "))));
                }
                None => stack.extend([(task, done), (edge.callee, 0)]),
                Some(true) if edge.key != "post" => {
                    let (callee, key) = (name(edge.callee), edge.key);
                    let why = format!("`{callee}` reaches an irreversible step, which `{key}` would repeat on a rerun");
                    return Err(at(task, edge, format!("{why}; call it from `post`, or say `idempotent: true`")));
                }
                Some(_) => stack.push((task, done + 1)),
            }
        }
    }
    Ok(strictest)
}

fn edges_of(manifest: &Manifest, task: &Task) -> Result<Vec<Edge>, Problem> {
    for (position, entry) in task.requires.iter().enumerate() {
        let Some(call) = &entry.succeeded else { continue };
        let checked = if call.words.is_empty() { callee(manifest, call) } else { self::call(manifest, task, call) };
        checked.map_err(|problem| problem.under(&["requires", &position.to_string(), "succeeded"]))?;
    }
    let mut edges = Vec::new();
    for (key, calls) in task.calls() {
        for (position, spec) in calls.iter().enumerate() {
            let callee = call(manifest, task, spec).map_err(|problem| problem.under(&[key, &position.to_string()]))?;
            edges.push(Edge { key, position, callee });
        }
    }
    Ok(edges)
}

pub(super) fn callee(manifest: &Manifest, call: &CallSpec) -> Result<usize, Problem> {
    manifest.tasks.get_index_of(&call.task).ok_or_else(|| {
        let near = did_you_mean(&call.task, manifest.tasks.keys().map(String::as_str));
        Problem::new(&[], format!("no task is named `{}`{near}", call.task))
    })
}

pub(super) fn call(manifest: &Manifest, caller: &Task, call: &CallSpec) -> Result<usize, Problem> {
    let index = callee(manifest, call)?;
    let mut inputs = Vec::new();
    let mut is_countable = true;
    for word in &call.words {
        match word {
            Word::Literal(text) => inputs.push(Input::Typed(text.clone())),
            Word::Argument(name) => {
                let near = || did_you_mean(name, caller.args.keys().map(String::as_str));
                require!(caller.args.contains_key(name), [], "the calling task has no argument `{name}`{}", near());
                is_countable &= matches!(caller.args[name].shape(), Shape::Positional | Shape::Option);
                inputs.push(Input::Unknown);
            }
        }
    }
    if is_countable && let Err(why) = bind::bind(&manifest.tasks[index], inputs) {
        return Err(Problem::new(&[], format!("the call `{call}` does not fit: {why}")));
    }
    Ok(index)
}
