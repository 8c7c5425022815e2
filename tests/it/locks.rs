//! One holder at a time, and no lock outlives its run's clean-up.

use nix::sys::signal::Signal;

use crate::{
    support::{PIPELINE, Project, Run, wait_until},
    survivors::start,
};

/// The holder, and its clean-up after TERM, last until the file `go` exists.
fn project() -> Project {
    let project = Project::new(
        "tasks:
          hold: {lock: data, grace: 10m, run: bash hold}
          want: {lock: data, run: echo got}
          first: {run: echo first}
          indirect: {pre: [first, want]}
          brief: {lock: {name: data, wait: 50ms}, run: echo got}
          patient: {lock: {name: data, wait: 10m}, run: cat last}
          unrelated: {lock: other, run: echo got}",
    );
    project.write(
        "hold",
        "trap 'touch cleaning' TERM; echo $PIPELINE_RUN_ID > run; touch ready
        until [ -e go ] || [ ! -e hold ]; do sleep 0.02; done; echo finished > last",
    );
    project
}

#[test]
fn a_refusal_names_the_holder_and_nothing_runs() {
    let project = project();
    let holder = start(&project, "hold");
    let held = format!("the lock `data` is held by `hold` (run {}, started ", project.read("run").trim());
    for task in ["want", "indirect", "brief"] {
        project.pipeline(&[task]).exits(75).prints("").says(&held).says(&format!("then: pipeline {task}"));
    }
    project.pipeline(&["brief"]).says("waited 50ms");
    project.pipeline(&["unrelated"]).ok();
    project.write("go", "");
    holder.wait().ok();
    project.pipeline(&["want"]).ok().prints("got\n");
}

#[test]
fn a_waiter_can_be_interrupted_or_gets_its_turn() {
    let project = project();
    let holder = start(&project, "hold");
    let [leaves, stays] = ["leaves", "stays"].map(|name| {
        let waiter = project.command("sh").args(["-c", &format!("exec {PIPELINE:?} patient 2> {name}")]).start();
        wait_until("it waits", || project.read(name).contains("waiting up to 10m"));
        waiter
    });
    leaves.signal(Signal::SIGINT);
    leaves.wait().exits(130).prints("");
    project.write("go", "");
    stays.wait().ok().prints("finished\n");
    holder.wait().ok();
}

#[test]
fn any_death_frees_the_lock_but_only_after_clean_up() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGKILL] {
        let project = project();
        let holder = start(&project, "hold");
        holder.signal_group(signal);
        wait_until("the step is cleaning up", || project.has("cleaning"));
        project.pipeline(&["want"]).exits(75);
        project.write("go", "").pipeline(&["patient"]).ok().prints("finished\n");
    }
}
