//! Time limits, retries, workers, interrupts and the step's streams.

use std::{fs, process::Stdio};

use nix::sys::signal::Signal;

use crate::{
    support::{PIPELINE, Project, Run, wait_until},
    survivors::{pid, start, state, with_enough_time},
};

#[test]
fn each_limit_ends_a_hung_step_and_says_which() {
    for (tasks, outcome, words) in [
        ("tasks: {t: {timeout: 100ms, run: sleep 600}}", "timeout", "the task has 100ms in all"),
        ("timeout: 100ms\ntasks: {t: {run: sleep 600}}", "timeout", "the task has 100ms in all"),
        ("tasks: {t: {steps: [{timeout: 100ms, run: sleep 600}]}}", "timeout", "timed out after 100ms"),
        ("tasks: {t: {timeout: 100ms, run: 'yes > /dev/null'}}", "timeout", "timed out"),
        ("tasks: {t: {timeout: 100ms, retry: {attempts: 2, delay: 10m}, run: 'false'}}", "timeout", "timed out"),
        ("tasks: {t: {stall: 100ms, run: sleep 600}}", "stalled", "no output for 100ms"),
        ("tasks: {t: {stall: 100ms, run: 'exec sleep 600 >&- 2>&-'}}", "stalled", "no output for 100ms"),
        ("tasks: {t: {stall: 100ms, run: 'trap \"exit 0\" TERM; sleep 600 & wait'}}", "stalled", "stalled"),
        ("tasks: {t: {stall: 50ms, retry: {attempts: 2, delay: 1ms}, run: sleep 600}}", "stalled", "after 2 attempts"),
    ] {
        let output = Project::new(tasks).pipeline(&["--json", "t"]);
        assert_eq!(output.exits(124).says(words).says("pipeline t").json()["outcome"], outcome, "{tasks}");
    }
}

#[test]
fn output_keeps_a_stall_away_but_not_a_timeout() {
    with_enough_time(|limit| {
        let longer = limit + 100;
        let step = format!("{{stall: {limit}ms, timeout: {longer}ms, run: 'while :; do echo .; sleep 0.02; done'}}");
        let project = Project::new(&format!("tasks: {{t: {{steps: [{step}]}}}}"));
        project.pipeline(&["--json", "t"]).exits(124).json()["outcome"] == "timeout"
    });
}

#[test]
fn retries_back_off_and_end() {
    let tasks = |passes| {
        format!(
            "tasks: {{t: {{retry: {{attempts: 4, delay: 10ms}}, run: 'echo $PIPELINE_ATTEMPT; [ $PIPELINE_ATTEMPT = {passes} ] || exit 7'}}}}"
        )
    };
    let spent = Project::new(&tasks(9)).pipeline(&["t"]);
    spent.exits(7).prints("1\n2\n3\n4\n").says("gave up after 4 attempts");
    let waits: Vec<_> = spent.stderr.lines().filter_map(|line| Some(line.split_once("retrying in ")?.1)).collect();
    assert_eq!(waits, ["10ms", "20ms", "40ms"]);
    Project::new(&tasks(2)).pipeline(&["t"]).ok().prints("1\n2\n");
}

#[test]
fn a_worker_is_restarted_alone_and_lines_stay_whole_in_one_log() {
    let project = Project::new("tasks: {t: {workers: 3, retry: {attempts: 2, delay: 1ms}, run: bash work}}");
    project.write(
        "work",
        r#"cat; printf "of $PIPELINE_WORKERS, "; touch $PIPELINE_WORKER.began
        until [ -e 0.began -a -e 1.began -a -e 2.began ]; do sleep 0.01; done
        printf "attempt $PIPELINE_ATTEMPT\nunended"; [ $PIPELINE_WORKER$PIPELINE_ATTEMPT != 11 ]"#,
    );
    let output = project.command(PIPELINE).arg("t").feed("not for workers\n");
    output.ok().says("worker 1, attempt 1 of 2 exited with 1");
    let log = project.sh("cat .pipeline/logs/*").stdout;
    for text in [&output.stdout, &log] {
        let of = |worker| text.lines().filter_map(|line| line.strip_prefix(worker)).collect::<Vec<_>>().join("|");
        let once = "of 3, attempt 1|unended";
        assert_eq!(["[0] ", "[1] ", "[2] "].map(of), [once, &format!("{once}|of 3, attempt 2|unended"), once]);
    }
}

#[test]
fn a_worker_out_of_attempts_stops_the_rest() {
    let project = Project::new("tasks: {t: {workers: 2, retry: {attempts: 2, delay: 1ms}, run: . ./work}}");
    project.write(
        "work",
        "[ $PIPELINE_WORKER = 1 ] || { echo $$ > other.pid; exec sleep 600; }
        until [ -s other.pid ]; do sleep 0.01; done; exit 5",
    );
    project.pipeline(&["t"]).exits(5).says("worker 1 of").says("gave up after 2 attempts");
    assert_eq!(state(pid(&project, "other")), None);
}

#[test]
fn restarting_one_worker_loses_no_line_to_a_slow_reader() {
    with_enough_time(|limit| {
        let step = format!("{{workers: 2, timeout: {limit}ms, retry: {{attempts: 2, delay: 1ms}}, run: . ./work}}");
        let project = Project::new(&format!("tasks: {{t: {{steps: [{step}]}}}}"));
        project.write(
            "work",
            "case $PIPELINE_WORKER$PIPELINE_ATTEMPT in 01) seq 10000; touch printed;;
            11) trap 'sleep 0.3; touch stopped; exit' TERM; sleep 600 & wait;; esac",
        );
        let output = project.sh("{ pipeline t; touch stopped; } | { until [ -e stopped ]; do sleep 0.02; done; cat; }");
        project.has("printed") && output.stdout.lines().eq((1..=10000).map(|line| format!("[0] {line}")))
    });
}

#[test]
fn after_an_interrupt_only_clean_up_runs() {
    for run in ["trap \"exit 0\" TERM; touch ready; while :; do sleep 0.02; done", "touch ready; false"] {
        let project = Project::new(&format!(
            "tasks:
              t: {{retry: {{attempts: 2, delay: 10m}}, steps: ['{run}', echo second], post: [after], finally: [tidy]}}
              after: {{run: echo post}}
              tidy: {{run: echo tidied}}"
        ));
        let running = start(&project, "t");
        running.signal(Signal::SIGTERM);
        running.wait().exits(143).prints("tidied\n");
    }
}

#[test]
fn clean_up_after_an_interrupt_has_a_budget() {
    let project = Project::new(
        "cleanup: 200ms\ntasks: {t: {run: 'touch ready; sleep 600', finally: [tidy]}, tidy: {run: sleep 600}}",
    );
    let running = start(&project, "t");
    running.signal(Signal::SIGINT);
    running.wait().exits(130).says("clean-up has 200ms in all");
}

#[test]
fn stdin_is_passed_on_and_the_streams_stay_apart() {
    let project = Project::new("tasks: {t: {run: 'cat; echo err >&2; echo out'}}");
    assert_eq!(project.command(PIPELINE).args(["--quiet", "t"]).feed("in\n").ok().prints("in\nout\n").stderr, "err\n");
    project.sh("pipeline --quiet t 2>&1").ok().prints("err\nout\n");
}

#[test]
fn a_closed_pipe_reaches_the_step_and_is_not_retried() {
    let project = Project::new("tasks: {t: {retry: {attempts: 3}, run: 'yes'}}");
    let output = project.sh("pipeline t | head -1; exit ${PIPESTATUS[0]}");
    output.exits(141).prints("y\n").says("closed by the reader").never_says("retrying");
}

#[test]
fn a_reader_that_never_reads_does_not_switch_the_limits_off() {
    for task in ["timeout: 200ms, run: 'yes'", "steps: [{timeout: 200ms, workers: 2, run: 'yes'}]"] {
        let project = Project::new(&format!("tasks: {{t: {{{task}}}}}"));
        let mut runner =
            project.command(PIPELINE).arg("t").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the runner exits", || runner.try_wait().unwrap().is_some());
        assert_eq!(runner.wait().unwrap().code(), Some(124));
    }
}

#[test]
fn large_output_passes_unchanged() {
    let mut binary = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut binary);
    for bytes in [binary, vec![b'x'; 3 << 20]] {
        let project = Project::new("tasks: {t: {run: cat sent}}");
        project.write("sent", &bytes).sh("pipeline t > filed && pipeline t | cat > piped").ok();
        assert!(["filed", "piped"].iter().all(|name| fs::read(project.path(name)).unwrap() == bytes));
    }
}
