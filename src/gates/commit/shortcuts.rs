//! The ways to get to green without doing the work, as a table for each language.

use std::{collections::HashMap, path::Path};

use regex::bytes::Regex;

use self::Layer::{Code, Comments, TestCode};
use super::{
    Finding, compile,
    content::Hit,
    syntax::{self, Lexer, Syntax},
};
use crate::manifest::CommitRule;

struct Language {
    extensions: &'static [&'static str],
    syntax: Syntax,
    /// The group `at`, if there is one, is the part to report.
    table: &'static [Row],
}

type Row = (Shortcut, Layer, &'static str);

/// A rule, what is wrong, and what to do instead.
struct Shortcut(CommitRule, &'static str, &'static str);

enum Layer {
    Code,
    /// Outside a test, `assert count >= 0` is an honest precondition.
    TestCode,
    Comments,
}

const VACUOUS: Shortcut =
    Shortcut(CommitRule::VacuousAssertion, "this assertion can't fail", "assert the value that you expect");
const SWALLOWED: Shortcut = Shortcut(
    CommitRule::SwallowedError,
    "this swallows every error",
    "handle the one error that you expect, and let the others through",
);
const IGNORED: Shortcut =
    Shortcut(CommitRule::IgnoredError, "this drops an error unseen", "handle or log it, unless it can't matter");
const BLANKET: Shortcut = Shortcut(
    CommitRule::BlanketSuppression,
    "this suppression silences every check",
    "mend what the checker reports, or name the one check that is wrong here",
);
const SKIPPED: Shortcut =
    Shortcut(CommitRule::SkippedTest, "this skips tests", "make them pass, or tell the owner why they can't");
const CONDITIONAL: Shortcut = Shortcut(
    CommitRule::ConditionalSkip,
    "this test does not always have to pass",
    "see that it still runs and passes somewhere",
);

/// Parts that the patterns share.
const PARTS: [(&str, &str); 4] = [
    // What leads up to the last name of an expression, as in `rows(a).first().`
    ("<OF>", r"(?:[\w$.?!]|<ARGS>|\[[^\[\]]*\])*"),
    ("<ARGS>", r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"),
    ("<COUNT>", r"(?:\b(?:\w+_)?(?:count|length|len)|[a-z](?:Count|Length)|\b(?:num|n)_\w+)"),
    ("<ANY>", r"\s*(?:>=\s*0|>\s*-1)"),
];

const PYTHON: &[Row] = &[
    (VACUOUS, Code, r"\bassert[ (]+(?:True|1|not False|True (?:==|is) True|1 == 1|.* or True)[ )]*(?:[,;]|$)"),
    (VACUOUS, Code, r"\.assert(?:True\(\s*True|False\(\s*False|Equal\(\s*(?:True,\s*True|1,\s*1))\s*[,)]"),
    (VACUOUS, Code, r"\bassert(?:True)?[\s(]+(?:(?:len|<OF>\.count)<ARGS><ANY>|0\s*<=\s*len<ARGS>)[ )]*(?:[,;]|$)"),
    (VACUOUS, Code, r"\.assertGreaterEqual\(\s*(?:len|<OF>\.count)<ARGS>,\s*0\s*[,)]"),
    (VACUOUS, TestCode, r"\bassert(?:True)?[\s(]+<OF><COUNT>(?:<ARGS>)?<ANY>[ )]*(?:[,;]|$)"),
    (VACUOUS, TestCode, r"\.assertGreaterEqual\(\s*<OF><COUNT>,\s*0\s*[,)]"),
    (SWALLOWED, Code, r"\bexcept\b(?:[\w\s.,(*]*?\b(?:Base)?Exception\b[\w\s.,)]*| *):\s*(?:pass|\.\.\.) *$"),
    (IGNORED, Code, r"\bsuppress\(\s*(?:Base)?Exception\s*\)"),
    (BLANKET, Comments, r"(?:^| )# *(?:type|pyright): *ignore *(?:$| [^\[ \n]|#)"),
    (BLANKET, Comments, r"(?i)(?:^| )# *(?:(?:flake8|ruff): *)?noqa *(?::? *$| [^: \n]|#)"),
    (BLANKET, Comments, r"(?:^| )# *(?:pylint: *(?:skip-file|disable *= *all\b)|mypy: *ignore-errors)"),
    (SKIPPED, Code, r"(?:^ *@(?:(?:pytest\.)?mark\.|unittest\.)?|^pytestmark *=[ \[]*pytest\.mark\.)skip *(?:[(\]]|$)"),
    (SKIPPED, Code, r#"\bdef test\w*<ARGS>[^:\n]*:[\s"]*(?<at>pytest\.skip|self\.skipTest)\("#),
    (SKIPPED, Code, r"@[\w.]*(?:skip[iI]f\(\s*True|skipUnless\(\s*False)\s*[,)]"),
    (CONDITIONAL, Code, r"@[\w.]*\b(?:skip[iI]f|skipUnless|xfail|expectedFailure)\b"),
];

const JAVASCRIPT: &[Row] = &[
    (VACUOUS, Code, r"\bexpect\(true\)\s*\.(?:to(?:Be|Equal|StrictEqual)\(true\)|toBeTruthy\(|to\.be\.true)"),
    (VACUOUS, Code, r"\bexpect\(1\)\s*\.to(?:Be|Equal)\(1\)|\bassert(?:\.ok)?\(\s*true\s*[,)]"),
    (
        VACUOUS,
        Code,
        r"\bexpect\(\s*<OF>(?:\.size|<COUNT>)\s*\)\s*\.(?:toBeGreaterThanOrEqual\(0\)|toBeGreaterThan\(-1\))",
    ),
    (VACUOUS, Code, r"\b(?:assert(?:\.ok)?|expect)\(\s*<OF>\.(?:length|size)<ANY>\s*[,)]"),
    (VACUOUS, TestCode, r"\b(?:assert(?:\.ok)?|expect)\(\s*<OF><COUNT><ANY>\s*[,)]"),
    (SWALLOWED, Code, r"\bcatch\s*(?:\([^()]*\)\s*)?\{[\s;]*\}"),
    (IGNORED, Code, r"\.catch\(\s*(?:(?:\([^()]*\)|\w+)\s*=>|function\s*\([^()]*\))\s*\{\s*\}\s*\)"),
    (BLANKET, Comments, r"(?://|/\*)[/* ]*@ts-(?:ignore|nocheck)\b"),
    (BLANKET, Comments, r"(?://|/\*) *eslint-disable(?:-next-line|-line)? *(?:$|\*/| --)"),
    (
        SKIPPED,
        Code,
        r#"(?:^|[^\w.$\n])(?:(?:it|test|describe|suite|context)\.(?:skip|only)|x(?:it|test|describe))(?:\.each\b|\(\s*")"#,
    ),
    (CONDITIONAL, Code, r"\b(?:it|test|describe)\.(?:skipIf|runIf|failing|fixme)\("),
];

const RUST: &[Row] = &[
    (VACUOUS, Code, r"\b(?:debug_)?assert(?:!\(\s*true|_eq!\(\s*(?:true,\s*true|1,\s*1))\s*[,)]"),
    (VACUOUS, Code, r"\b(?:debug_)?assert!\(\s*<OF>\.(?:len|count)\(\)<ANY>\s*[,)]"),
    (VACUOUS, TestCode, r"\bassert!\(\s*<OF><COUNT><ANY>\s*[,)]"),
    (SWALLOWED, Code, r"\bif let Err\(_\w*\) = [^{};]*\{\s*\}\s*(?:[^e\s]|\z)"),
    (IGNORED, Code, r"\bErr\(_\w*\) *=> *(?:\{\s*\}|\(\))"),
    (BLANKET, Code, r"#!?\[allow\((?:[^()]*[ ,])?(?:warnings|clippy::all)\s*[,)]"),
    (SKIPPED, Code, r"#\[ignore\s*[\]=]"),
    (CONDITIONAL, Code, r"#\[cfg_attr\([^\]]*,\s*ignore\b"),
];

const GO: &[Row] = &[
    (VACUOUS, Code, r"\b(?:assert|require)\.(?:True\(\w+,\s*(?:true|len<ARGS><ANY>)|False\(\w+,\s*false)\s*[,)]"),
    (VACUOUS, Code, r"\b(?:assert|require)\.GreaterOrEqual\(\w+,\s*(?:len<ARGS>|<OF><COUNT>),\s*0\s*[,)]"),
    (VACUOUS, TestCode, r"\bif len<ARGS>\s*<\s*0\s*\{"),
    (SWALLOWED, Code, r"(?<at>\berr\s*!=\s*nil\s*\{\s*\}) *(?:$|[;}])"),
    (IGNORED, Code, r"\b_ = err *$"),
    (BLANKET, Comments, r"// ?nolint(?::all)?(?: |$)"),
    (SKIPPED, Code, r"\bfunc Test\w*<ARGS> *\{(?:\s*|(?:\n(?:\t.*| *))*?\n\t)(?<at>\w+\.Skip(?:f|Now)?)\("),
    (CONDITIONAL, TestCode, r"\bif .*\{\s*(?<at>t\.Skip(?:f|Now)?)\("),
];

const LANGUAGES: &[Language] = &[
    Language { extensions: &["py", "pyi"], syntax: syntax::PYTHON, table: PYTHON },
    Language {
        extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
        syntax: syntax::JAVASCRIPT,
        table: JAVASCRIPT,
    },
    Language { extensions: &["rs"], syntax: syntax::RUST, table: RUST },
    Language { extensions: &["go"], syntax: syntax::GO, table: GO },
];

/// Compiles a language's table when its first file comes.
#[derive(Default)]
pub struct Shortcuts(HashMap<&'static [&'static str], (Lexer, Vec<Regex>)>);

impl Shortcuts {
    pub fn find(&mut self, path: &Path, text: &[u8]) -> Vec<Hit> {
        let extension = path.extension().unwrap_or_default();
        let Some(language) = LANGUAGES.iter().find(|it| it.extensions.iter().any(|known| extension == *known)) else {
            return Vec::new();
        };
        let (lexer, regexes) = self.0.entry(language.extensions).or_insert_with(|| language.compile());
        let (layers, mut hits) = (lexer.split(text), Vec::new());
        for ((shortcut, layer, _), regex) in language.table.iter().zip(regexes) {
            let searched = match layer {
                TestCode if !is_test(path) => continue,
                Code | TestCode => &layers.code,
                Comments => &layers.comments,
            };
            for span in regex.captures_iter(searched).map(|found| found.name("at").unwrap_or(found.get_match()).range())
            {
                // Linters take a block that holds a comment for deliberate. It is still reported.
                let block = &text[span.clone()];
                let is_explained =
                    shortcut.0 == SWALLOWED.0 && block.ends_with(b"}") && block != &searched[span.clone()];
                let Shortcut(rule, message, next) = if is_explained { &IGNORED } else { shortcut };
                hits.push(Hit { span, finding: Finding::new(rule.name(), *message, *next) });
            }
        }
        hits
    }
}

impl Language {
    fn compile(&self) -> (Lexer, Vec<Regex>) {
        let expand = |pattern: &str| PARTS.iter().fold(pattern.to_owned(), |all, (name, part)| all.replace(name, part));
        (Lexer::new(&self.syntax), self.table.iter().map(|(.., pattern)| compile(&expand(pattern))).collect())
    }
}

fn is_test(path: &Path) -> bool {
    path.to_string_lossy().split(['/', '.', '_', '-']).any(|word| ["test", "tests", "spec"].contains(&word))
}
