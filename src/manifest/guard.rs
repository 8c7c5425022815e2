//! The `guard` section, and a task's `permission` and `exposes`.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CallSpec, Manifest, PathList,
    diagnostic::Problem,
    graph,
    validate::{Checked, require},
    value::from_text,
};

/// What an agent may do outside `pipeline`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// For commands that no rule names; `allow` if unset.
    pub default: Decision,
    /// For code given to an interpreter on its command line or stdin; as `default` if unset.
    pub inline_code: Option<Decision>,
    /// Paths that can't be read.
    pub secrets: PathList,
    /// Paths that only tasks can write.
    pub protected: PathList,
    /// Rules for commands. Deny beats ask, and ask beats allow.
    pub commands: Vec<Rule>,
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The guard has no objection.
    #[default]
    Allow,
    /// The client asks its user, or refuses if it can't.
    Ask,
    /// The command does not run.
    Deny,
}

/// One of `allow`, `ask` and `deny`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A command to let through when `default` would not.
    allow: Option<CommandPattern>,
    /// A command that needs the user's consent.
    ask: Option<CommandPattern>,
    /// A command to refuse.
    deny: Option<CommandPattern>,
    /// The task that the refusal points to.
    #[serde(rename = "use")]
    pub instead: Option<CallSpec>,
    /// Shown with the refusal.
    pub reason: Option<String>,
    /// Command lines that `pipelinectl check` tries on the rule.
    #[serde(default)]
    pub examples: Examples,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Examples {
    /// Command lines that the rule must match.
    #[serde(rename = "match")]
    pub matching: Vec<String>,
    /// Command lines that it must not match.
    #[serde(rename = "pass")]
    pub passing: Vec<String>,
}

/// A program, its leading operands, and flags. Words may be globs.
#[derive(Clone, Debug)]
pub struct CommandPattern {
    pub source: String,
    /// Never empty.
    pub words: Vec<String>,
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    /// Anyone may run it.
    #[default]
    Always,
    /// Each run needs `pipelinectl approve`.
    Ask,
    /// Only `pipelinectl run` runs it.
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exposure {
    /// The task shows the agent data that must not leave.
    PrivateData,
    /// The task shows the agent text that a stranger wrote.
    UntrustedContent,
    /// The task can send data out.
    Outbound,
}

impl Policy {
    pub fn has_rules(&self) -> bool {
        let has_paths = !self.secrets.is_empty() || !self.protected.is_empty();
        has_paths || !self.commands.is_empty() || self.inline_code().max(self.default) != Decision::Allow
    }

    pub fn inline_code(&self) -> Decision {
        self.inline_code.unwrap_or(self.default)
    }
}

impl Rule {
    fn stated(&self) -> impl Iterator<Item = (Decision, &CommandPattern)> {
        let all = [(Decision::Deny, &self.deny), (Decision::Ask, &self.ask), (Decision::Allow, &self.allow)];
        all.into_iter().filter_map(|(decision, pattern)| Some((decision, pattern.as_ref()?)))
    }

    pub fn decision(&self) -> Decision {
        self.stated().next().expect("rules are checked at load").0
    }

    pub fn pattern(&self) -> &CommandPattern {
        self.stated().next().expect("rules are checked at load").1
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.decision(), self.pattern().source)
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for CommandPattern {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let words = shlex::split(source).ok_or("this rule has an unclosed quote")?;
        match words.first() {
            Some(program) if !program.is_empty() && !program.starts_with('-') => {
                Ok(Self { source: source.into(), words })
            }
            _ => Err("a rule starts with the name of a program, like `git push`".into()),
        }
    }
}

from_text!(CommandPattern, "a program and its leading words");

pub(super) fn check(manifest: &Manifest) -> Checked {
    manifest.guard.commands.iter().enumerate().try_for_each(|(index, entry)| {
        rule(manifest, entry).map_err(|problem| problem.under(&["guard", "commands", &index.to_string()]))
    })
}

fn rule(manifest: &Manifest, rule: &Rule) -> Checked {
    require!(rule.stated().count() == 1, [], "give one of `allow`, `ask` and `deny`");
    let Some(call) = &rule.instead else { return Ok(()) };
    require!(rule.allow.is_none(), ["use"], "`use` belongs to a rule that refuses");
    let task = &manifest.tasks[graph::callee(manifest, call).map_err(|problem: Problem| problem.under(&["use"]))?];
    let is_open = !task.internal && task.strictest != Permission::Never;
    require!(is_open, ["use"], "an agent can't run `{}`, so the refusal would be a dead end", call.task);
    Ok(())
}
