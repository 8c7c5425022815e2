//! Arguments: what each type admits, and that no value is ever read as code.

use crate::support::{Project, Run};

const TASKS: &str = r#"
tasks:
  word: {args: {v: {}}, run: &show 'printf "[%s]" "$v"'}
  int: {args: {v: {type: int}}, run: *show}
  text: {args: {v: {type: text}}, run: *show}
  path: {args: {v: {type: path}}, run: *show}
  inner: {args: {v: {type: path, default: .}}, dir: sub, run: *show}
  choice: {args: {v: {choices: [red, green]}}, run: *show}
  pattern: {args: {v: {pattern: 'a|b\d'}}, run: *show}
  verbose: {args: {v: {pattern: '(?x) a b # two letters'}}, run: *show}
  flag: {args: {v: {type: flag}}, run: *show}
  option: {args: {v: {option: true}}, run: *show}
  optional: {args: {v: {option: true, default: ""}}, run: *show}
  many: {args: {v: {type: path, many: true, default: sub, flags: [-x, -k TEXT, -n INT]}}, run: 'printf "[%s]" "$@"'}
  words: {args: {v: {many: true}}, run: 'echo $#'}
  relay: {args: {v: {type: text}}, pre: [word $v]}
  relay-many: {args: {v: {type: path, many: true, flags: [-k TEXT]}}, pre: [many $v]}
  fails: {args: {o: {option: true, type: text}, v: {type: text}}, run: 'printf "[%s]" "$o" "$v"; exit 3'}
  direct: {args: {v: {type: text}}, run: printenv v}
"#;

const HOSTILE: [&str; 10] =
    ["; touch pwned", "$(touch pwned)", "`touch pwned`", "a b", "'\"", "*", "a\nb", "$HOME", "--json", "\u{1b}[2J"];

fn project() -> Project {
    let project = Project::new(TASKS);
    project.write("sub/f", "").sh("ln -s .. out; ln -s ../gone dangling").ok();
    project
}

#[test]
fn valid_values_arrive() {
    let project = project();
    for (call, printed) in [
        ("word a_.-/:@=+,1", "[a_.-/:@=+,1]"),
        ("word हिन्दी", "[हिन्दी]"),
        ("int -5", "[-5]"),
        ("int 007", "[007]"),
        ("text ''", "[]"),
        ("choice red", "[red]"),
        ("pattern b1", "[b1]"),
        ("verbose ab", "[ab]"),
        ("flag", "[]"),
        ("flag --v", "[1]"),
        ("option --v x", "[x]"),
        ("option --v=x=y", "[x=y]"),
        ("optional", "[]"),
        ("path ./sub/../new::test_a", "[new::test_a]"),
        ("path \"$PWD/sub/f\"", "[sub/f]"),
        ("path -- -rf", "[./-rf]"),
        ("inner sub/f", "[f]"),
        ("inner", "[..]"),
        ("many", "[sub]"),
        ("many -x -n -1", "[-x][-n][-1][sub]"),
        ("many 'a b' -k 'x or y' c", "[a b][-k][x or y][c]"),
        ("words", "0\n"),
        ("relay x", "[x]"),
        ("relay-many -k 'x y' c", "[-k][x y][c]"),
    ] {
        project.sh(&format!("pipeline {call}")).ok().prints(printed);
    }
    project.sh("cd sub; pipeline path f").ok().prints("[sub/f]");
    project.sh("v=inherited pipeline optional").ok().prints("[]");
}

#[test]
fn invalid_values_are_refused_before_anything_runs() {
    let project = project();
    for (call, message) in [
        ("word", "`v` is missing"),
        ("word a b", "one argument too many"),
        ("word ''", "is empty"),
        ("word -- -rf", "starts with `-`"),
        ("word $'\\xff'", "is not UTF-8"),
        ("word a --version", "is not a flag of this task\n"),
        ("word a --dryrun", "did you mean `--dry-run`?"),
        ("int 1.5", "not a whole number"),
        ("int 99999999999999999999", "not a whole number"),
        ("text -x", "after `--`"),
        ("text $(printf %070000d 0)", "limit of 64 KiB"),
        ("choice gren", "did you mean `green`?"),
        ("pattern ab1", "does not match"),
        ("pattern $'a\\n'", "does not match"),
        ("flag --v=1", "takes no value"),
        ("option", "`v` is missing"),
        ("option --v", "needs a value"),
        ("option --v a --v b", "given twice"),
        ("path ..", "outside the project"),
        ("path ../project-2", "outside the project"),
        ("path out/home", "outside the project"),
        ("path dangling", "outside the project"),
        ("path a::/../../b", "after its `::`"),
        ("many --pdb", "not a flag of this task"),
        ("many -k --pdb", "starts with `-`"),
        ("many -n x", "not a whole number"),
        ("words -- -x", "not a flag of this task"),
        ("relay 'a b'", "`relay` calls `word`"),
    ] {
        project.sh(&format!("pipeline {call}")).exits(64).prints("").says(message).says("next: pipeline ");
    }
}

#[test]
fn hostile_values_are_refused_or_stay_data() {
    let project = project();
    for value in HOSTILE {
        for task in ["word", "int", "choice", "pattern", "words", "relay"] {
            project.pipeline(&[task, "--", value]).exits(64).never_says("\u{1b}");
        }
        project.pipeline(&["text", "--", value]).ok().prints(&format!("[{value}]"));
        project.pipeline(&["direct", "--", value]).ok().prints(&format!("{value}\n"));
        let dot = if value.starts_with('-') { "./" } else { "" };
        project.pipeline(&["many", "--", value]).ok().prints(&format!("[{dot}{value}]"));
    }
    assert!(!project.has("pwned"));
}

#[test]
fn the_next_command_repeats_the_call() {
    let project = project();
    for value in HOSTILE {
        let report = project.pipeline(&["--json", "fails", &format!("--o={value}"), "--", value]).exits(3).json();
        let (_, again) = report["next"].as_str().unwrap().split_once("then: ").unwrap();
        project.command("bash").args(["-c", again]).run().exits(3).prints(&format!("[{value}][{value}]"));
    }
}
