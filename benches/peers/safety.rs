//! What is left running after a runner is stopped, and what gets past it.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{
    measure::{Folder, heading, row},
    runners::{Job, Runner, installed},
};

/// A child, a grandchild, one that ignores TERM, one in a session of its own, and one whose parent has gone.
const FAMILY: &str = r#"
stay='echo $$ >> pids; exec sleep 60'
sh -c "$stay" &
sh -c "sh -c '$stay' & wait" &
sh -c "trap '' TERM; $stay" &
setsid sh -c "$stay" &
(sh -c "$stay" &)
wait
"#;
/// Longer than pipeline's `grace`.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(4);

pub fn survivors_and_bypasses() {
    heading([
        "",
        "Of 5 descendants, alive after SIGTERM",
        "After SIGKILL",
        "Gets past a failing pre-step",
        "Runs a hostile argument",
    ]);
    for runner in installed() {
        let [term, killed] = [Signal::SIGTERM, Signal::SIGKILL].map(|signal| survivors(runner, signal).to_string());
        row([
            runner.name.into(),
            term,
            killed,
            bypasses(runner),
            if is_injected(runner) { "yes" } else { "no" }.into(),
        ]);
    }
}

fn survivors(runner: &Runner, signal: Signal) -> usize {
    let folder = runner.project(&[Job::new("go", None, "sh family.sh")]);
    let mut process = runner.call(folder.write("family.sh", FAMILY), &["go"]).spawn().unwrap();
    let alive = || {
        let is_alive =
            |pid: &&str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
        let pids = fs::read_to_string(folder.path("pids")).unwrap_or_default();
        pids.lines().filter(is_alive).map(|pid| Pid::from_raw(pid.parse().unwrap())).collect::<Vec<_>>()
    };
    assert!(comes_true(Duration::from_secs(30), || alive().len() == 5));
    kill(Pid::from_raw(process.id().cast_signed()), signal).unwrap();
    comes_true(TIME_TO_CLEAN_UP, || alive().is_empty());
    let left = alive().into_iter().filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count();
    process.kill().and_then(|()| process.wait()).unwrap();
    left
}

fn comes_true(within: Duration, holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() && start.elapsed() < within {
        thread::sleep(Duration::from_millis(10));
    }
    holds()
}

fn bypasses(runner: &Runner) -> String {
    let gets_past = |flags: &&&str| {
        let folder =
            runner.project(&[Job::new("first", None, "/bin/false"), Job::new("go", Some("first"), "touch ran")]);
        runner.call(&folder, &flags.split(' ').chain(["go"]).collect::<Vec<_>>()).status().unwrap();
        folder.path("ran").exists()
    };
    let found: Vec<_> = runner.skips.iter().filter(gets_past).map(|flags| format!("`{flags}`")).collect();
    if found.is_empty() { "none tried does".into() } else { found.join(", ") }
}

fn is_injected(runner: &Runner) -> bool {
    let (folder, (file, argument)) = (Folder::new(), runner.say);
    let said = runner
        .call(folder.write(runner.file, file), &["say", &argument.replace("ARG", "hello; touch ran")])
        .status()
        .unwrap();
    assert!(said.success(), "{} could not say it", runner.name);
    folder.path("ran").exists()
}
