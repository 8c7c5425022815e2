//! Whether a script's exit code means anything.

use rable::{ListOperator, Node, NodeKind};

use super::{among, parse, words::raw};

/// Whether a script exits 0 whatever happens, as `true` and `pytest || true` do.
pub fn cannot_fail(text: &str) -> bool {
    parse(text).is_ok_and(|nodes| nodes.iter().all(always_succeeds))
}

/// Whether it does real work, and still can't fail.
pub fn hides_failure(text: &str) -> bool {
    let ends_in_a_fallback = |node: &Node| matches!(&node.kind, NodeKind::List { items } if items.iter().any(|item| item.operator == Some(ListOperator::Or)));
    parse(text).is_ok_and(|nodes| nodes.last().is_some_and(|last| ends_in_a_fallback(last) && always_succeeds(last)))
}

fn always_succeeds(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Command { words, redirects, .. } => match &words.iter().map(raw).collect::<Vec<_>>()[..] {
            [program, ..] if among("true : echo printf /bin/true /usr/bin/true", program) => redirects.is_empty(),
            words => words == ["exit", "0"],
        },
        NodeKind::List { items } => {
            items.iter().all(|item| item.operator == Some(ListOperator::Or) || always_succeeds(&item.command))
        }
        NodeKind::BraceGroup { body, .. } | NodeKind::Subshell { body, .. } => always_succeeds(body),
        _ => matches!(node.kind, NodeKind::Empty | NodeKind::Comment { .. }),
    }
}
