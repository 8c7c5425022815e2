//! The exported make file, run by real make.

use std::fs;

use crate::support::{Output, PIPELINE, Project, Run, repository};

fn exported(tasks: &str) -> Project {
    let project = Project::new(tasks);
    project.write("tasks.mk", &project.ctl(&["export", "make"]).ok().stdout).write("Makefile", "include tasks.mk\n");
    project
}

fn make(project: &Project, args: &[&str]) -> Output {
    project.command("make").args(args).run()
}

#[test]
fn the_shipped_file_is_current() {
    let project = exported(&fs::read_to_string(repository("tasks.yaml")).unwrap());
    let shipped = fs::read_to_string(repository("tasks.mk")).unwrap();
    assert_eq!(project.read("tasks.mk"), shipped, "run `pipelinectl export make > tasks.mk`");
}

#[test]
fn make_etl_runs_the_whole_job() {
    let project = Project::empty();
    for name in ["Makefile", "tasks.mk", "tasks.yaml", "examples/etl"] {
        project.copy(name, name);
    }
    // The binary under test stands in for the release build.
    make(&project, &["-j4", "-o", "build", &format!("PIPELINE={PIPELINE}"), "etl"])
        .ok()
        .says("data/etl.db: ok, 118 elements from elements and masses");
}

const SCRAPE: &str = r#"
tasks:
  health: {run: test ! -e broken}
  scrape: {args: {source: {choices: [a, b]}}, pre: [health], run: echo "scraped $source"}
  inner: {internal: true, run: echo inner}
"#;

#[test]
fn each_task_and_choice_has_a_target() {
    let project = exported(SCRAPE);
    make(&project, &["health", "scrape-a", "scrape-b"]).ok().prints("scraped a\nscraped b\n");
    make(&project, &["scrape", "source=b"]).ok().prints("scraped b\n");
    make(&project, &["scrape"]).exits(2).says("`source` is missing");
    make(&project, &[]).ok().prints(&project.pipeline(&["help"]).stdout);
    for target in ["inner", "scrape-c"] {
        make(&project, &[target]).exits(2).says("No rule to make target");
    }
}

#[test]
fn nothing_skips_the_health_check() {
    let project = exported(SCRAPE);
    project.write("broken", "").write("health", "").write("scrape-a", "");
    let flags: [&[&str]; 6] = [&[], &["-i"], &["-k"], &["-o", "health"], &["-W", "health"], &["MAKEFLAGS=-i"]];
    for flags in flags {
        make(&project, &[flags, &["scrape-a"]].concat()).says("health").says("Error 1").never_says("scraped");
    }
    make(&project, &["health"]).exits(2);
}

#[test]
fn free_arguments_and_descriptions_stay_text() {
    let project = exported(
        r#"
tasks:
  say:
    description: "$(shell touch pwned)\nall: ; touch pwned # `touch pwned`"
    args: {text: {type: text}, note: {type: text, option: true, default: ""}}
    run: printf '%s|%s' "$text" "$note"
"#,
    );
    let hostile =
        ["$(shell touch pwned)", "`touch pwned`", "\"; touch pwned; \"", "'; touch pwned #", "a\ntouch pwned"];
    for text in hostile.into_iter().chain(["$$HOME", "*", "a  b\\", "--dry-run", "%=:é"]) {
        let expected = format!("{text}|{text}");
        make(&project, &["say", &format!("text={text}"), &format!("note={text}")]).ok().prints(&expected);
        project.command("make").arg("say").env("text", text).env("note", text).run().ok().prints(&expected);
        make(&project, &["help", &format!("text={text}")]).ok();
        assert!(!project.has("pwned"), "{text}");
    }
}

#[test]
fn every_shape_of_argument_is_a_variable() {
    let project = exported(
        r#"
tasks:
  show:
    args:
      first: {type: text}
      second: {type: text, default: "it's $(x) #"}
      force: {type: flag}
      rest: {type: text, many: true, flags: [-x]}
    run: printf '[%s]' "$first" "$second" "$force" "$@"
"#,
    );
    let cases: [(&[&str], &str); 5] = [
        (&[], "[a][it's $(x) #][]"),
        (&["second=b", "force=1"], "[a][b][1]"),
        (&["second=b", "force=0"], "[a][b][]"),
        (&["second=b", "force=false"], "[a][b][]"),
        (&["rest=-x * $(y)"], "[a][it's $(x) #][][-x][*][$(y)]"),
    ];
    for (variables, expected) in cases {
        make(&project, &[&["show", "first=a"], variables].concat()).ok().prints(expected);
    }
    make(&project, &["show", "second=b"]).exits(2).prints("").says("add first=VALUE");
}

#[test]
fn odd_names_are_literal_targets() {
    for name in ["a:b", "a::b", "a:", "include", "export", "define", "undefine", "override", "endif", "x.o", "é", "1"]
    {
        let project = exported(&format!(
            "tasks:\n  '{name}':\n    args: {{define: {{choices: ['c:d', -e]}}}}\n    run: echo \"got $define\""
        ));
        let choice = format!("{name}-c:d");
        project.write(name, "").write(&choice, "");
        make(&project, &[name, &choice, &format!("{name}--e"), "define=-e"]).ok().prints("got -e\ngot c:d\ngot -e\n");
    }
}

#[test]
fn odd_choices_go_by_variable_and_a_task_keeps_its_name() {
    let project = exported(
        r#"
tasks:
  pick: {args: {one: {choices: ["a b", "%", "$(shell touch pwned)", "x=y", own]}}, run: echo "$one"}
  pick-own: {run: echo the task}
"#,
    );
    for choice in ["a b", "%", "$(shell touch pwned)", "x=y"] {
        make(&project, &["pick", &format!("one={choice}")]).ok().prints(&format!("{choice}\n"));
    }
    make(&project, &["pick-own"]).ok().prints("the task\n").never_says("warning");
    make(&project, &["pick-other"]).exits(2).says("No rule to make target");
    assert!(!project.has("pwned"));
}

#[test]
fn make_never_runs_a_task_to_remake_its_own_files() {
    for name in ["Makefile", "tasks.mk", "Makefile.sh", "tasks.mk.o", "s.Makefile"] {
        let project = exported(&format!("tasks:\n  {name}: {{run: touch ran}}"));
        make(&project, &["help"]).ok();
        assert!(!project.has("ran"), "{name}");
    }
}
