//! The shipped whitelist and its ETL, copied into a throwaway project.

mod server;

use std::fs;

use server::{Reply, Server};

use crate::support::{Output, PIPELINE, Project, Run};

const MASSES: &str = "data/raw/masses.jsonl";
/// Fetched by one worker only, and not by `health`.
const THIRD_PAGE: &str = "/masses/page-3.json";

fn shipped() -> Project {
    let project = Project::empty();
    project.copy("tasks.yaml", "tasks.yaml").copy("examples/etl", "examples/etl");
    project
}

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    let text = project.read(file);
    assert!(text.contains(from), "no `{from}` in {file}");
    project.write(file, text.replace(from, to));
}

fn impatient() -> Project {
    let project = shipped();
    edit(&project, "tasks.yaml", "delay: 1s", "delay: 10ms");
    project
}

/// The worker's own timeout is put out of reach, so that only the watchdog can end a hang.
fn over_http(project: &Project, server: &Server, args: &[&str]) -> Output {
    project.command(PIPELINE).args(args).env("ETL_SOURCE_URL", server.url()).env("ETL_TIMEOUT", "3600").run()
}

fn sql(project: &Project, statement: &str) -> String {
    let script = "import sqlite3, sys\n\
                  with sqlite3.connect('data/etl.db') as db: print(*db.execute(sys.argv[1]))";
    project.command("python3").args(["-c", script, statement]).run().ok().stdout.trim().into()
}

fn assert_whole_table(project: &Project) {
    assert_eq!(sql(project, "SELECT count(name), count(mass), sum(number) FROM elements"), "(118, 118, 7021)");
    assert_eq!(
        sql(project, "SELECT * FROM elements WHERE number IN (1, 26, 79, 118)"),
        "(1, 'H', 'Hydrogen', 1.008) (26, 'Fe', 'Iron', 55.845) (79, 'Au', 'Gold', 196.96657) \
         (118, 'Og', 'Oganesson', 294.0)"
    );
}

#[test]
fn exactly_four_tasks_are_declared() {
    let help = shipped().pipeline(&["help", "--json"]).ok().json();
    let names: Vec<_> = help["tasks"].as_array().unwrap().iter().map(|task| &task["name"]).collect();
    assert_eq!(names, ["scrape", "consolidate", "verify", "health"]);
}

#[test]
fn the_job_runs_from_files_with_one_source_and_then_both() {
    let project = shipped();
    project.pipeline(&["consolidate"]).exits(69).says("pipeline scrape");
    project.pipeline(&["scrape", "masses"]).ok();
    project.pipeline(&["consolidate"]).ok().says("ok, 118 elements from masses");
    assert_eq!(sql(&project, "SELECT count(name), count(mass) FROM elements"), "(0, 118)");
    project.pipeline(&["scrape", "elements"]).ok();
    project.pipeline(&["verify"]).ok().says("elements.jsonl has newer data");
    project.pipeline(&["consolidate"]).ok().says("ok, 118 elements from elements and masses");
    assert_whole_table(&project);
}

#[test]
fn the_job_runs_over_http() {
    let (project, server) = (shipped(), Server::start());
    fs::remove_dir_all(project.path("examples/etl/sources")).unwrap();
    for call in [&["scrape", "elements"][..], &["scrape", "masses"], &["consolidate"]] {
        over_http(&project, &server, call).ok();
    }
    assert_whole_table(&project);
    assert_eq!([THIRD_PAGE, "/elements/page-6.html"].map(|page| server.requests(page)), [1, 1]);
}

#[test]
fn verify_fails_on_a_missing_damaged_or_inconsistent_database() {
    let project = shipped();
    let fails = |why: &str| {
        project.pipeline(&["verify"]).exits(1).says(why).says("pipeline consolidate").never_says("Traceback");
    };
    fails("does not exist");
    project.pipeline(&["scrape", "masses"]).ok();
    project.pipeline(&["consolidate"]).ok();
    let good = fs::read(project.path("data/etl.db")).unwrap();
    for damaged in [&good[..good.len() / 2], b"not a database", b""] {
        project.write("data/etl.db", damaged);
        fails("is damaged");
    }
    for (statement, why) in [
        ("DELETE FROM elements WHERE number = 26", "inconsistent: it has missing elements: 26"),
        ("UPDATE elements SET mass = 56 WHERE number = 26", "inconsistent: its values differ"),
        ("DELETE FROM sources", "inconsistent: it lists the sources []"),
        ("UPDATE sources SET records = 1", "do not match its checksum"),
    ] {
        project.write("data/etl.db", &good);
        sql(&project, statement);
        fails(why);
    }
    project.pipeline(&["consolidate"]).ok();
}

#[test]
fn a_changed_layout_fails_health_and_no_worker_starts() {
    for (page, change, why) in [
        ("/elements/page-1.html", Reply::Edited("<th>Name", "<th>Title"), "the columns are"),
        ("/masses/page-1.json", Reply::Edited("\"mass\"", "\"weight\""), "the key `mass` is missing"),
    ] {
        let (project, server) = (shipped(), Server::start());
        server.script(page, &[change]);
        over_http(&project, &server, &["health"]).exits(1).says("has changed").says(why);
        over_http(&project, &server, &["scrape", "masses"]).exits(1).says(why).says("Fix its adapter");
        assert_eq!(server.requests("/masses/page-1.json"), 2, "only the two health checks ask");
        assert!(!project.has("data"));
    }
}

#[test]
fn a_failed_scrape_keeps_the_earlier_data() {
    let (project, server) = (impatient(), Server::start());
    over_http(&project, &server, &["scrape", "masses"]).ok();
    let earlier = project.read(MASSES);
    // A page that does arrive differs, so that publishing a part would show.
    server.script("/masses/page-2.json", &[Reply::Edited("55.845", "55.9")]);
    for (fault, why) in
        [(Reply::CutOff, "cut off after"), (Reply::Edited("\"number\": 51", "\"number\": 52"), "missing elements: 51")]
    {
        server.script(THIRD_PAGE, &[fault]);
        over_http(&project, &server, &["scrape", "masses"]).exits(1).says(why).never_says("Traceback");
        assert_eq!(project.read(MASSES), earlier);
        assert_eq!(fs::read_dir(project.path("data/raw")).unwrap().count(), 1);
    }
    project.pipeline(&["consolidate"]).exits(69).says("pipeline scrape");
}

#[test]
fn the_worker_refuses_to_start_alone() {
    let project = shipped();
    for forged in ["", "WATCHDOG_PID=1", "WATCHDOG_PID=$$ PIPELINE_RUN_ID=1", "PIPELINE_BIN=./missing"] {
        project
            .sh(&format!("{forged} PYTHONPATH=examples python3 -m etl worker masses"))
            .exits(77)
            .says("run `pipeline scrape masses`");
        assert!(!project.has("data"));
    }
}

#[test]
fn an_endless_503_ends_after_three_attempts() {
    let (project, server) = (impatient(), Server::start());
    server.script(THIRD_PAGE, &[Reply::Unavailable]);
    over_http(&project, &server, &["scrape", "masses"]).exits(1).says("HTTP 503").says("tell the owner");
    assert_eq!(server.requests(THIRD_PAGE), 3);
    assert!(!project.has("data/raw"));
}

#[test]
fn a_worker_that_hangs_once_is_restarted() {
    let (project, server) = (impatient(), Server::start());
    edit(&project, "tasks.yaml", "stall: 1m", "stall: 3s");
    // On a loaded machine, a slow start counts as a stall too.
    edit(&project, "tasks.yaml", "attempts: 3", "attempts: 20");
    server.script(THIRD_PAGE, &[Reply::Hang, Reply::Page]);
    over_http(&project, &server, &["scrape", "masses"]).ok().says("no output for 3s");
    assert!(server.requests(THIRD_PAGE) >= 2);
    assert_eq!(project.read(MASSES).lines().count(), 118);
}

#[test]
fn a_worker_that_always_hangs_ends_as_stalled() {
    let (project, server) = (impatient(), Server::start());
    edit(&project, "tasks.yaml", "stall: 1m", "stall: 1s");
    server.script(THIRD_PAGE, &[Reply::Hang]);
    let output = over_http(&project, &server, &["scrape", "masses", "--json"]);
    assert_eq!(output.exits(124).says("tell the owner").json()["outcome"], "stalled");
    assert!(!project.has("data/raw"));
}
