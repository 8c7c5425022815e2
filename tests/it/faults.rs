//! State that can't be written.

use crate::support::Project;

const TASKS: &str = "
tasks:
  go: {run: touch ran}
  flood: {steps: [echo $$ > pid; exec yes, touch ran], finally: [tidy]}
  tidy: {run: touch tidied}
";

#[test]
fn nothing_runs_where_state_can_not_be_written_but_help_works() {
    let project = Project::new(TASKS);
    project.write(".pipeline", "a file where the folder belongs");
    project.pipeline(&["go"]).exits(74).says("can't write").says("next:");
    assert_eq!(project.pipeline(&["go", "--json"]).json()["outcome"], "io");
    project.pipeline(&["help"]).ok().says("flood");
    project.pipeline(&["go", "--dry-run"]).ok();
    project.pipeline(&["nonsense"]).exits(64);
    assert!(!project.has("ran"));
}

#[test]
fn a_read_only_checkout_exits_74() {
    let project = Project::new(TASKS);
    let read_only = "mount --bind . . && mount -o remount,bind,ro . && cd \"$PWD\"";
    project.sh(&format!("unshare -rm sh -c '{read_only} && pipeline help && pipeline go'")).exits(74).says("Read-only");
}

#[test]
fn a_full_disk_in_mid_run_stops_the_step_cleanly() {
    let project = Project::new(TASKS);
    let small_disk = "mkdir .pipeline && mount -t tmpfs -o size=256k none .pipeline";
    let script = "pipeline flood > /dev/null; echo $?; rm .pipeline/logs/*; pipelinectl audit > /dev/null; echo $?";
    project.sh(&format!("unshare -rm sh -c '{small_disk} && {script}'")).prints("74\n0\n").says("No space left");
    project.sh("kill -0 $(cat pid)").exits(1);
    assert!(project.has("tidied") && !project.has("ran"));
}
