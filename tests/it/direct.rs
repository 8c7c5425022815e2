//! A plain line is executed without a shell, and nobody can tell.

use std::fmt::Write;

use serde_json::json;

use crate::support::Project;

const SHOW: &str = "#!/bin/sh\nprintf '[%s]' \"$@\"\nexit $#\n";
const BASH: &str = "[bash, --norc, -euo, pipefail, -c]";

#[test]
fn random_lines_agree_with_bash() {
    let programs = [
        "show",
        "show",
        "./bin/show",
        "bin/bare",
        "bare",
        "echo",
        "absent",
        "./bin",
        "./data",
        "A=1 show",
        "command show",
    ];
    let plain = ["a", "-n", "--k=v", "a,b", "x:y", "@+", ".", "=", "if", "\"$v\"", "\"$v\"", "\"$@\"", "\"$rest\""];
    let special = [
        "$v",
        "\"$unset\"",
        "\"$v\"x",
        "'a b'",
        "~",
        "a=~",
        "b*",
        "{a,b}",
        "#c",
        "\\a",
        "é",
        "\"$#\"",
        "; show",
        "\nshow",
    ];
    let values = ["", "a b", "*", "$v", "'\"", "a\nb", "\\"];
    let mut random = fastrand::Rng::with_seed(7);
    let project = Project::empty();
    project.script("bin/show", SHOW).script("bin/bare", "echo \"bare $#\"").write("data", "");
    for _ in 0..120 {
        let mut line = random.choice(programs).unwrap().to_owned();
        for _ in 0..random.usize(..5) {
            let words = if random.u8(..6) == 0 { &special[..] } else { &plain[..] };
            write!(line, "{}{}", random.choice([" ", "  ", "\t"]).unwrap(), random.choice(words).unwrap()).unwrap();
        }
        let mut call = vec!["t", "--quiet"];
        call.extend((0..random.usize(1..4)).map(|_| random.choice(values).unwrap()));
        // Naming the default shell turns direct execution off.
        let [direct, bash] = [String::new(), format!("shell: {BASH}\n")].map(|shell| {
            let args = "{v: {type: text}, rest: {type: text, many: true}}";
            project.write(
                "tasks.yaml",
                format!("{shell}path: [bin]\ntasks: {{t: {{args: {args}, run: {}}}}}", json!(line)),
            );
            let output = project.pipeline(&call);
            assert_ne!(output.code, 78, "{output:?}");
            let said: Vec<_> = output.stderr.lines().filter(|line| !line.starts_with("log: ")).collect();
            (output.code, said.join("\n"), output.stdout)
        });
        assert_eq!(direct, bash, "{line:?} with {call:?}");
    }
}

#[test]
fn the_environment_agrees_with_bash() {
    let project = Project::new(&format!("tasks: {{a: {{run: env}}, b: {{run: env, shell: {BASH}}}}}"));
    let [direct, bash] =
        ["a", "b"].map(|task| project.sh(&format!("pipeline {task} | grep -vE 'RUN_ID|_KEY|_PID' | sort")));
    direct.says("PIPELINE_ROOT=").prints(&bash.stdout);
}

#[test]
fn a_plain_line_starts_no_shell() {
    let project = Project::new("path: [bin]\ntasks: {plain: {run: show a}, shell: {run: show 'a'}}");
    project.script("bin/show", SHOW).script("bin/bash", "#!/bin/sh\necho shell");
    project.pipeline(&["plain"]).exits(1).prints("[a]");
    project.pipeline(&["shell"]).ok().prints("shell\n");
}
