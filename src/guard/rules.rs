//! Matching a rule's words to a parsed command.

use gix_glob::{wildmatch, wildmatch::Mode};

use super::action::{Invocation, Token};
use crate::manifest::{CommandPattern, Decision};

fn glob(pattern: &str, word: &str) -> bool {
    wildmatch(pattern.into(), word.into(), Mode::empty())
}

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// `python3.12` is `python`, and `gcc-13` is `gcc`.
pub fn family(program: &str) -> &str {
    let name = base_name(program);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_versioned = "python pypy ipython pip perl ruby php lua luajit node tclsh sqlite bash zsh ksh guile gawk"
        .split(' ')
        .any(|known| known == stem);
    match stem.strip_suffix('-') {
        _ if name == "nodejs" => "node",
        Some(stem) if stem.len() + 1 < name.len() => stem,
        _ if is_versioned => stem,
        _ => name,
    }
}

pub fn names_program(pattern: &str, program: &str) -> bool {
    glob(base_name(pattern), base_name(program)) || family(pattern) == family(program)
}

/// In doubt, a rule that refuses matches and a rule that allows does not.
pub fn matches(pattern: &CommandPattern, decision: Decision, call: &Invocation) -> bool {
    let is_flag = |word: &str| word.len() > 1 && word.starts_with('-');
    let words = &pattern.words;
    let operands: Vec<_> =
        words.windows(2).filter(|pair| !is_flag(&pair[1])).map(|pair| (pair[1].as_str(), is_flag(&pair[0]))).collect();
    names_program(&words[0], &call.program)
        && words[1..].iter().filter(|word| is_flag(word)).all(|flag| has_flag(flag, &call.args))
        && leads_with(&operands, &call.args, decision != Decision::Allow)
}

fn has_flag(wanted: &str, args: &[Token]) -> bool {
    let flags =
        || args.iter().filter_map(|token| if let Token::Flag(flag) = token { Some(flag.as_str()) } else { None });
    let letters = |flag: &'_ str| flag.strip_prefix('-').filter(|rest| !rest.starts_with('-')).map(String::from);
    let has_letter = |letter| flags().filter_map(letters).any(|cluster| cluster.contains(letter));
    let with_value = |pair: &[Token]| matches!(pair, [Token::Flag(flag), Token::Value(value) | Token::Either(value)] if glob(wanted, &format!("{flag}={value}")));
    flags().any(|flag| glob(wanted, flag))
        || (wanted.contains('=') && args.windows(2).any(with_value))
        || letters(wanted).is_some_and(|all| all.len() <= 4 && all.chars().all(has_letter))
}

/// `wanted` pairs each word with whether a flag stands before it in the rule, so that it may be that flag's value.
fn leads_with(wanted: &[(&str, bool)], args: &[Token], is_wary: bool) -> bool {
    // Which numbers of wanted words can have been matched so far.
    let mut reached = vec![false; wanted.len() + 1];
    reached[0] = true;
    for token in args {
        let (word, may_skip) = match token {
            Token::Flag(_) => continue,
            Token::Operand(word) => (word, false),
            Token::Value(word) => (word, true),
            Token::Either(word) => (word, is_wary),
        };
        for (at, (pattern, after_flag)) in wanted.iter().enumerate().rev() {
            let fits = (*after_flag || !matches!(token, Token::Value(_))) && same_word(pattern, word);
            reached[at + 1] |= reached[at] && fits;
            reached[at] &= may_skip;
        }
    }
    reached[wanted.len()]
}

fn same_word(pattern: &str, word: &str) -> bool {
    glob(pattern.trim_start_matches("./"), word.trim_start_matches("./"))
}
