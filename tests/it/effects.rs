//! Undo, checkpoints, idempotency keys and `reset`.

use nix::sys::signal::Signal;

use crate::support::{PIPELINE, Project, Run, wait_until};

/// Steps write their names to `trace`; `gate` fails until the file `open` exists.
fn project(task: &str) -> Project {
    let project = Project::new(&format!("path: [bin]\ntasks:\n  go:\n{task}"));
    project.script("bin/did", "#!/bin/sh\nprintf '%s ' \"$*\" >> trace\n");
    project.script("bin/gate", "#!/bin/sh\ndid gate\ntest -e open\n");
    project
}

fn take_trace(project: &Project) -> String {
    let trace = project.read("trace");
    project.write("trace", "");
    trace.trim().into()
}

#[test]
fn undo_runs_last_to_first_and_skips_the_failed_step() {
    let project = project(
        "    steps:
      - {run: did a, undo: did undo-a}
      - did plain
      - {run: did b, undo: did undo-b}
      - {run: gate, undo: did undo-gate}",
    );
    project.pipeline(&["go"]).exits(1).says("undone: step 3").says("stays done: step 2 of `go` (`did plain`)");
    assert_eq!(take_trace(&project), "a plain b gate undo-b undo-a");
    project.write("open", "").pipeline(&["go"]).ok();
    assert_eq!(take_trace(&project), "a plain b gate");
    project.ctl(&["audit"]).ok();
}

#[test]
fn undo_stops_at_an_irreversible_step_and_a_rerun_resumes_after_it() {
    let project = project(
        "    pre: [first]
    steps:
      - {run: did a, undo: did undo-a}
      - {run: did send, effect: irreversible}
      - {run: did b, undo: did undo-b}
      - gate
  first: {run: did first}",
    );
    let report = project.pipeline(&["go", "--json"]).exits(1).json();
    assert_eq!(take_trace(&project), "first a send b gate undo-b");
    assert_eq!(report["stays_done"].as_array().unwrap().iter().map(|step| &step["step"]).collect::<Vec<_>>(), [1, 2]);
    project.write("open", "").pipeline(&["go"]).ok().says("step 2 was done by an earlier run");
    assert_eq!(take_trace(&project), "first b gate");
    project.pipeline(&["go"]).ok();
    assert_eq!(take_trace(&project), "first a send b gate", "a success ends the call, and the next is a new one");
}

#[test]
fn a_checkpoint_belongs_to_one_set_of_arguments() {
    let project = project("    args: {to: {}}\n    steps: [{run: did send \"$to\", effect: irreversible}, gate]");
    for to in ["a", "b", "a"] {
        project.pipeline(&["go", to]).exits(1);
    }
    assert_eq!(take_trace(&project), "send a gate send b gate gate");
}

#[test]
fn resume_goes_on_after_the_last_completed_step() {
    let project = project("    resume: true\n    steps: [did a, did b, gate, did c]");
    project.pipeline(&["go"]).exits(1);
    project.write("open", "").pipeline(&["go"]).ok();
    assert_eq!(take_trace(&project), "a b gate gate c");
}

#[test]
fn a_failing_post_undoes_the_steps() {
    let project = project("    run: did a\n    undo: did undo-a\n    post: [check]\n  check: {run: gate}");
    project.pipeline(&["go"]).exits(1);
    assert_eq!(take_trace(&project), "a gate undo-a");
}

#[test]
fn an_irreversible_post_is_not_repeated_when_its_caller_is_rerun() {
    let project =
        project("    post: [send, check]\n  send: {run: did send, effect: irreversible}\n  check: {run: gate}");
    project.pipeline(&["go"]).exits(1);
    project.write("open", "").pipeline(&["go"]).ok();
    assert_eq!(take_trace(&project), "send gate gate");
    project.pipeline(&["go"]).ok();
    assert_eq!(take_trace(&project), "send gate");
}

#[test]
fn an_unknown_result_blocks_until_the_owner_resets() {
    let project = project("    effect: irreversible\n    run: did send; test -e open || sleep 600");
    let running = project.command(PIPELINE).arg("go").start();
    wait_until("the step has started", || project.read("trace") == "send ");
    project.pipeline(&["go"]).exits(75).says("already being run");
    project.ctl(&["reset", "go", "--yes"]).exits(75);
    running.signal(Signal::SIGKILL);
    running.wait();
    project.write("open", "");
    wait_until("the keeper has let go", || project.pipeline(&["go"]).code != 75);
    project.pipeline(&["go"]).exits(77).says("is unknown").says("pipelinectl reset go");
    project.ctl(&["reset", "go"]).exits(77).says("the result of step 1 is unknown").says("--yes");
    project.pipeline(&["go"]).exits(77);
    assert_eq!(take_trace(&project), "send");
    project.ctl(&["reset", "go", "--yes"]).ok();
    project.pipeline(&["go"]).ok();
    assert_eq!(take_trace(&project), "send");
}

#[test]
fn a_timeout_leaves_the_result_unknown_but_a_plain_failure_does_not() {
    let project = project(
        "    effect: irreversible\n    run: gate\n  slow: {effect: irreversible, run: sleep 600, timeout: 100ms}",
    );
    project.pipeline(&["go"]).exits(1);
    project.write("open", "").pipeline(&["go"]).ok();
    project.pipeline(&["slow"]).exits(124).says("may or may not").says("pipelinectl reset slow");
    project.pipeline(&["slow"]).exits(77);
}

#[test]
fn a_failed_undo_stops_the_rest_and_blocks() {
    let project = project("    steps: [{run: did a, undo: did undo-a}, {run: did b, undo: 'did undo-b; false'}, gate]");
    project.pipeline(&["go"]).exits(1).says("stays done: step 1").says("stays done: step 2").says("reset go");
    project.write("open", "").pipeline(&["go"]).exits(77).says("the undo of step 2");
    assert_eq!(take_trace(&project), "a b gate undo-b");
    project.command("pipelinectl").args(["reset", "go"]).feed("y\n").ok();
    project.pipeline(&["go"]).ok();
}

#[test]
fn edited_steps_and_damaged_checkpoints_block() {
    let project = project("    steps: [{run: did send, effect: irreversible}, gate]");
    project.pipeline(&["go"]).exits(1);
    project.write("tasks.yaml", project.read("tasks.yaml").replace("steps: [", "steps: [did new, "));
    project.pipeline(&["go"]).exits(77).says("edited");
    project.ctl(&["reset", "go", "--yes"]).ok();
    project.pipeline(&["go"]).exits(1);
    project.sh("for file in .pipeline/checkpoints/*; do echo damaged > $file; done").ok();
    project.pipeline(&["go"]).exits(77).says("can't be read");
    project.ctl(&["reset", "go", "--yes"]).ok();
    project.pipeline(&["go"]).exits(1);
    assert_eq!(take_trace(&project), "send gate new send gate new send gate");
}

#[test]
fn reset_says_when_there_is_nothing_to_do() {
    let project = project("    run: did a");
    project.ctl(&["reset", "go"]).ok().says("nothing to reset");
    project.ctl(&["reset", "og"]).exits(64).says("did you mean `go`");
}

#[test]
fn an_idempotency_key_lasts_until_success_or_undo() {
    let project = project(
        "    steps:
      - run: did \"$PIPELINE_IDEMPOTENCY_KEY\"
      - {run: did \"$PIPELINE_IDEMPOTENCY_KEY\", undo: 'true'}
      - test -e open",
    );
    let keys = |code| {
        project.pipeline(&["go"]).exits(code);
        take_trace(&project).split(' ').map(String::from).collect::<Vec<_>>()
    };
    let (first, second) = (keys(1), keys(1));
    project.write("open", "");
    let (third, fourth) = (keys(0), keys(0));
    assert_ne!(first[0], first[1]);
    assert!(first[0] == second[0] && second[0] == third[0] && third[0] != fourth[0]);
    assert!(first[1] != second[1] && second[1] != third[1]);
}

#[test]
fn a_key_is_the_same_across_attempts_and_differs_between_workers() {
    let project = project(
        "    workers: 2
    retry: {attempts: 2, delay: 1ms}
    run: echo $PIPELINE_IDEMPOTENCY_KEY >> keys$PIPELINE_WORKER; test $PIPELINE_ATTEMPT = 2",
    );
    project.pipeline(&["go"]).ok();
    let [zero, one] = ["keys0", "keys1"].map(|name| project.read(name).lines().map(String::from).collect::<Vec<_>>());
    assert!(zero[0] == zero[1] && one[0] == one[1] && zero[0] != one[0]);
}

#[test]
fn an_interrupt_still_undoes() {
    let project = project("    steps: [{run: did a, undo: did undo-a}, did b; sleep 600, did c]");
    let running = project.command(PIPELINE).arg("go").start();
    wait_until("step 2 runs", || project.read("trace") == "a b ");
    running.signal(Signal::SIGTERM);
    running.wait().exits(143);
    assert_eq!(take_trace(&project), "a b undo-a");
}

#[test]
fn what_could_repeat_an_irreversible_step_is_refused_at_load() {
    let send = "send: {run: ./send, effect: irreversible";
    for tasks in [
        format!("{send}, retry: {{attempts: 2}}}}"),
        format!("{send}, workers: 2}}"),
        format!("{send}}}, go: {{pre: [send]}}"),
        format!("{send}}}, go: {{run: ./go, finally: [wrap]}}, wrap: {{post: [send]}}"),
    ] {
        Project::new(&format!("tasks: {{{tasks}}}")).pipeline(&["help"]).exits(78).says("idempotent: true");
        let safe = tasks.replace("irreversible", "irreversible, idempotent: true");
        Project::new(&format!("tasks: {{{safe}}}")).pipeline(&["help"]).ok();
    }
}
