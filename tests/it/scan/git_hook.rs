//! `pipelinectl install git`, tried with real commits.

use super::{GATED, commit, repository, token};
use crate::support::{Output, Project};

fn try_commit(project: &Project, content: &str) -> Output {
    project.write("a", content).sh("git add -A && git commit -qm change")
}

fn hooks(project: &Project) -> String {
    project.sh("find .git/hooks .husky -printf '%p %m %l\n' -type f -exec cksum {} + | sort").stdout
}

#[test]
fn an_earlier_hook_still_runs_and_comes_back() {
    const SHELL: &str = "#!/bin/sh\necho earlier; test ! -e veto; exit\n";
    const PYTHON: &str = "#!/usr/bin/env python3\nimport os\nprint('earlier')\nexit(os.path.exists('veto'))\n";
    let setups: [fn(&Project) -> &Project; 4] = [
        |project| project.script(".git/hooks/pre-commit", SHELL),
        |project| project.script(".git/hooks/pre-commit", PYTHON),
        |project| {
            project.script("hook", SHELL).sh("ln -s ../../hook .git/hooks/pre-commit").ok();
            project
        },
        // Like husky's, it finds its work by its own name and folder.
        |project| {
            project.sh("git config core.hooksPath .husky/_").ok();
            let dispatcher = "#!/usr/bin/env sh\nsh \"$(dirname \"$0\")/../$(basename \"$0\")\"";
            project.write(".husky/pre-commit", SHELL).script(".husky/_/pre-commit", dispatcher)
        },
    ];
    for setup in setups {
        let project = repository(GATED);
        let before = hooks(setup(&project));
        project.ctl(&["install", "git", "--dry-run"]).ok().says("pipelinectl scan");
        assert_eq!(hooks(&project), before);
        project.ctl(&["install", "git"]).ok();
        project.ctl(&["install", "git"]).ok().says("Nothing to change");
        try_commit(&project, &token()).exits(1).says("a:1: token");
        try_commit(&project, "fine").ok().says("earlier");
        try_commit(project.write("veto", ""), "also fine").exits(1).says("earlier");
        project.ctl(&["install", "--remove"]).ok();
        assert_eq!(hooks(&project), before);
    }
}

#[test]
fn it_holds_every_way_to_commit_from_a_subfolder_of_any_work_tree() {
    let project = Project::empty();
    project.write("my app/tasks.yaml", GATED).write("a", "").sh("git init -q").ok();
    commit(&project);
    project.sh("git worktree add -q ../other && cd '../other/my app' && pipelinectl install").ok();
    assert!(!project.read(".git/hooks/pre-commit").contains(project.scratch.to_str().unwrap()));
    for tree in [".", "../other"] {
        project.write(&format!("{tree}/a"), token());
        for way in ["git commit -am x", "git commit -m x a", "git add a && git commit -m x"] {
            project.sh(&format!("cd {tree} && {way}")).exits(1).says("a:1: token");
        }
        project.sh(&format!("cd {tree} && echo fine > a && git commit -am x")).ok();
    }
}

#[test]
fn it_fails_closed_without_the_program() {
    let project = repository(GATED);
    project.ctl(&["check"]).says("pipelinectl install git");
    project.ctl(&["install"]).ok().says("created .git/hooks/pre-commit");
    project.ctl(&["check"]).never_says("pipelinectl install git");
    let script = "mkdir ../bin && ln -s $(command -v git) ../bin && git add -A && PATH=$PWD/../bin git commit -m x";
    project.sh(script).exits(1).says("pipelinectl is not on PATH");
}

#[test]
fn it_says_where_no_hook_can_run() {
    let project = Project::new(GATED);
    project.ctl(&["install", "git"]).exits(1).says("not in git");
    project
        .sh("git init -q && git config core.hooksPath /dev/null && pipelinectl install git")
        .exits(1)
        .says("hooksPath");
}
