//! Private keys, tokens and passwords, in a file of any kind.

use regex::bytes::Regex;

use super::{Finding, compile, content::Hit};
use crate::manifest::CommitRule;

/// A header, then key material. Between them may stand PEM's own fields, and whatever quotes and joins lines in code.
const PRIVATE_KEY: &str = concat!(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
    r#"(?:[\s"'`+,#>*/\\]|\\[nr]|\bb["']|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)*"#,
    r"(?<secret>[A-Za-z0-9+/]{32,})|PuTTY-User-Key-File-\d: (?:.*\n){1,40}?Private-Lines: \d+\n.{20}",
);

const TOKENS: [(&str, &str); 17] = [
    ("an AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (
        "an AWS secret key",
        r#"(?i:aws_?secret_?(?:access_?)?key)["']?[ \t]*[:=][ \t]*["']?(?<secret>[A-Za-z0-9+/]{40})"#,
    ),
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,}"),
    ("a GitLab token", r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}"),
    ("a Slack token", r"(?:xox[abeprs]|xapp)-\d+-[A-Za-z0-9-]{10,}"),
    ("a Slack webhook", r"hooks\.slack\.com/services/T\w+/B\w+/(?<secret>\w{20,})"),
    ("a live Stripe key", r"[sr]k_live_[A-Za-z0-9]{20,}"),
    ("a Google API key", r"AIza[\w-]{35}"),
    ("a Google OAuth secret", r"GOCSPX-[\w-]{28}"),
    ("an Anthropic key", r"sk-ant-[a-z]+\d\d-[\w-]{32,}"),
    ("an OpenAI key", r"sk-(?:proj|svcacct|admin)-[\w-]{40,}|sk-[A-Za-z0-9]{48}\b"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}\b"),
    ("a PyPI token", r"pypi-AgE[\w-]{50,}"),
    ("a Hugging Face token", r"hf_[A-Za-z0-9]{34,40}\b"),
    ("a SendGrid key", r"SG\.[\w-]{22}\.[\w-]{43}"),
    ("a DigitalOcean token", r"do[por]_v1_[a-f0-9]{64}"),
    ("a Shopify token", r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}"),
];

const PASSWORD_NAME: &str = r"(?i:passw(?:or)?d|passphrase|secret(?:_?key)?|api[_-]?key|(?:auth|access)[_-]?token)";

/// What documentation puts in a token's place.
const SAMPLE: &str = r"EXAMPLE|(?i:x{12})|0{16}";
/// What stands for a password, or names one, without being one.
const PLACEHOLDER: &str = concat!(
    r"(?i)^[$%<\[(/]|[{}]|\$\(|\.\.\.|\*\*\*|xxx|^[a-z]+(?:[_.-][a-z]+)+$|^(?:my)?(?:pass(?:w(?:or)?d)?|secret)$",
    r"|example|change.?me|placeholder|your|dummy|fake|sample|redacted|^(?:test|string|required|undefined)",
);

pub struct Secrets(Vec<Format>);

struct Format {
    regex: Regex,
    /// Excuses a match, going by its group `secret` if it has one.
    harmless: Regex,
    finding: Finding,
}

impl Secrets {
    pub fn new() -> Self {
        let (sample, placeholder) = (compile(SAMPLE), compile(PLACEHOLDER));
        let format = |rule: CommitRule, what: &str, pattern: &str| {
            let next = "take it out and read it from the environment; if it was ever pushed, have it revoked";
            let harmless = if rule == CommitRule::Password { &placeholder } else { &sample }.clone();
            let finding = Finding::new(rule.name(), format!("this looks like {what}"), next);
            Format { regex: compile(pattern), harmless, finding }
        };
        let quoted = format!(r#"{PASSWORD_NAME}["']?[ \t]*(?::=|: ?\w+ =|[:=])[ \t]*["'](?<secret>[^\s"']{{6,}})["']"#);
        let bare = format!(r"{PASSWORD_NAME}(?:=|: )(?<secret>[\w!@#%^&*+/-]{{4,}}[\d!@#%][\w!@#%^&*+/=-]*)$");
        let mut formats = vec![
            format(CommitRule::PrivateKey, "a private key", PRIVATE_KEY),
            format(CommitRule::Password, "a password", &quoted),
            format(CommitRule::Password, "a password", &bare),
            format(CommitRule::Password, "a password in a URL", r#"://[^\s:/@"']*:(?<secret>[^\s/@"']{6,})@\w"#),
        ];
        formats.extend(TOKENS.map(|(what, pattern)| format(CommitRule::Token, what, &format!(r"\b(?:{pattern})"))));
        Self(formats)
    }

    pub fn find(&self, text: &[u8]) -> Vec<Hit> {
        let mut hits = Vec::new();
        for Format { regex, harmless, finding } in &self.0 {
            for found in regex.captures_iter(text) {
                let whole = found.get_match();
                if !harmless.is_match(found.name("secret").unwrap_or(whole).as_bytes()) {
                    hits.push(Hit { span: whole.range(), finding: finding.clone() });
                }
            }
        }
        hits
    }
}
