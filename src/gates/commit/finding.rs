//! What a scan reports. It never quotes content, so it can't repeat a secret.

use std::{fmt, path::Path};

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    #[serde(skip)]
    pub is_error: bool,
    pub rule: String,
    /// From the top of the work tree.
    pub file: Option<String>,
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub message: String,
    pub next: String,
}

impl Finding {
    pub(super) fn new(rule: &str, message: impl Into<String>, next: impl Into<String>) -> Self {
        let (rule, message, next) = (rule.into(), message.into(), next.into());
        Self { is_error: true, rule, file: None, line: None, commit: None, message, next }
    }

    pub(super) fn in_file(self, path: &Path) -> Self {
        Self { file: Some(path.to_string_lossy().into()), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A line break in a file's name must not start what looks like another finding.
        let unbroken = |text: &str| text.replace('\n', r"\n");
        if let Some(file) = &self.file {
            write!(f, "{}{}: ", unbroken(file), self.line.map(|line| format!(":{line}")).unwrap_or_default())?;
        }
        write!(f, "{}: {}", self.rule, self.message)?;
        self.commit.iter().try_for_each(|commit| write!(f, " (commit {commit:.12})"))?;
        write!(f, "{}\n  next: {}", if self.is_error { "" } else { " (warning)" }, unbroken(&self.next))
    }
}
