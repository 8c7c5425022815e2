//! Many runners at once, and runners that die at any moment.

use std::{collections::HashSet, thread, time::Duration};

use nix::sys::signal::Signal;

use crate::support::{PIPELINE, Project, Run, wait_until};

fn ended_well(project: &Project) -> HashSet<String> {
    let ends =
        project.journal().into_iter().filter(|record| record["event"] == "run_ended" && record["outcome"] == "ok");
    ends.map(|record| record["run_id"].as_str().unwrap().into()).collect()
}

#[test]
fn sixteen_runners_and_two_hundred_kills_lose_no_acknowledged_record() {
    let project = Project::new("tasks: {first: {run: /bin/true}, go: {pre: [first], run: /bin/true}}");
    let runner = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let round = |round| {
            let running = project.command(PIPELINE).args(["go", "--json"]).start();
            if round % 3 > 0 {
                // The delay only picks the moment of the kill; nothing waits on it.
                thread::sleep(Duration::from_micros(random.u64(..40_000)));
                running.signal(Signal::SIGKILL);
            }
            let output = running.wait();
            assert!(round % 3 > 0 || output.code == 0, "{output:?}");
            output.stdout.ends_with('\n').then(|| output.json()["run_id"].as_str().unwrap().to_owned())
        };
        (0..20).filter_map(round).collect::<Vec<_>>()
    };
    let acknowledged: HashSet<_> = thread::scope(|scope| {
        let runners: Vec<_> = (0..16).map(|seed| scope.spawn(move || runner(seed))).collect();
        runners.into_iter().flat_map(|runner| runner.join().unwrap()).collect()
    });
    project.pipeline(&["go"]).ok();
    assert!(acknowledged.len() >= 16 * 7 && acknowledged.is_subset(&ended_well(&project)));
    project.ctl(&["audit"]).ok();
}

#[test]
fn an_irreversible_step_never_runs_twice_wherever_the_runner_is_killed() {
    let project = Project::new(
        "tasks: {go: {args: {n: {}}, steps: [{run: 'true', undo: 'true'}, {run: echo $n >> sent, effect: irreversible}, 'false']}}",
    );
    let mut random = fastrand::Rng::with_seed(1);
    for n in (0..30).map(|n| n.to_string()) {
        let running = project.command(PIPELINE).args(["go", &n]).start();
        thread::sleep(Duration::from_micros(random.u64(..30_000)));
        running.signal(Signal::SIGKILL);
        running.wait();
        wait_until("a rerun is let in or blocked", || project.pipeline(&["go", &n]).code != 75);
        assert!(project.read("sent").lines().filter(|line| *line == n).count() <= 1);
    }
    project.ctl(&["audit"]).ok();
}

#[test]
fn a_requirement_reads_the_index_and_not_the_whole_journal() {
    let steps = vec!["/bin/true"; 450].join(", ");
    let project = Project::new(&format!(
        "tasks: {{first: {{run: 'true'}}, noise: {{steps: [{steps}]}}, go: {{requires: [{{succeeded: first}}]}}}}"
    ));
    project.sh("pipeline first && pipeline noise").ok();
    let journal = project.read(".pipeline/journal.jsonl");
    project.write(".pipeline/journal.jsonl", journal.replace("first", "wiped")).pipeline(&["go"]).ok();
    let journal = project.read(".pipeline/journal.jsonl");
    project.write(".pipeline/journal.jsonl", journal.replace("wiped", "first")).write(".pipeline/index", "damaged");
    project.pipeline(&["go"]).ok();
}
