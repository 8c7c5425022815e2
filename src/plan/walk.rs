//! The order of a plan, as a state machine: `pre`, the task's own work, `post`, and last `finally`.
//!
//! It keeps a stack of its own, so a chain of any length is safe, and it does nothing itself, so a run and a dry
//! run can't disagree.

use super::{Call, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Main,
    Pre,
    Post,
    Finally,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Visit {
    /// Before the call's `pre`.
    Enter { node: usize },
    /// Requirements and steps. `cleanup` is set anywhere under a `finally`.
    Work { node: usize, role: Role, cleanup: bool },
    /// After `post`, or after a failure. Pairs with `Enter`.
    Settle { node: usize, ok: bool },
}

#[derive(Clone, Copy)]
enum Stage {
    Enter,
    Pre(usize),
    Post(usize),
    Finally(usize),
}

struct Frame {
    node: usize,
    role: Role,
    cleanup: bool,
    stage: Stage,
    ok: bool,
}

pub struct Walk<'p, 'a> {
    plan: &'p Plan<'a>,
    stack: Vec<Frame>,
    /// How each call went as a `pre`.
    settled: Vec<Option<bool>>,
}

impl<'p, 'a> Walk<'p, 'a> {
    pub fn new(plan: &'p Plan<'a>) -> Self {
        let first = Frame { node: 0, role: Role::Main, cleanup: false, stage: Stage::Enter, ok: true };
        Self { plan, stack: vec![first], settled: vec![None; plan.nodes.len()] }
    }

    /// The calls that have begun and not ended, innermost first.
    pub fn open_calls(&self) -> impl Iterator<Item = &Call<'a>> {
        self.stack.iter().rev().map(|frame| &self.plan.nodes[frame.node].call)
    }

    /// Says that the last visit failed.
    pub fn fail(&mut self) {
        if let Some(frame) = self.stack.last_mut() {
            frame.ok = false;
        }
    }
}

impl Iterator for Walk<'_, '_> {
    type Item = Visit;

    fn next(&mut self) -> Option<Visit> {
        loop {
            let frame = self.stack.last_mut()?;
            let (node, links) = (frame.node, &self.plan.nodes[frame.node]);
            let (callee, role) = match frame.stage {
                Stage::Enter => {
                    frame.stage = Stage::Pre(0);
                    return Some(Visit::Enter { node });
                }
                Stage::Pre(at) if frame.ok && at < links.pre.len() => {
                    frame.stage = Stage::Pre(at + 1);
                    if let Some(ok) = self.settled[links.pre[at]] {
                        frame.ok = ok;
                        continue;
                    }
                    (links.pre[at], Role::Pre)
                }
                Stage::Pre(_) if frame.ok => {
                    frame.stage = Stage::Post(0);
                    return Some(Visit::Work { node, role: frame.role, cleanup: frame.cleanup });
                }
                Stage::Post(at) if frame.ok && at < links.post.len() => {
                    frame.stage = Stage::Post(at + 1);
                    (links.post[at], Role::Post)
                }
                Stage::Pre(_) | Stage::Post(_) => {
                    frame.stage = Stage::Finally(0);
                    return Some(Visit::Settle { node, ok: frame.ok });
                }
                Stage::Finally(at) if at < links.finally.len() => {
                    frame.stage = Stage::Finally(at + 1);
                    (links.finally[at], Role::Finally)
                }
                Stage::Finally(_) => {
                    let ended = self.stack.pop()?;
                    if ended.role == Role::Pre {
                        self.settled[node] = Some(ended.ok);
                    }
                    if !ended.ok {
                        self.fail();
                    }
                    continue;
                }
            };
            let cleanup = frame.cleanup || role == Role::Finally;
            self.stack.push(Frame { node: callee, role, cleanup, stage: Stage::Enter, ok: true });
        }
    }
}
