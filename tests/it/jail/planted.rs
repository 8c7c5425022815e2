//! What the agent leaves in the tree must not loosen the next jail, or a task's.

use super::{TASKS, for_each_user};

const GRANTED: &str = "  granted: {grants: {write: [/later/]}, run: sh test.sh}
  reads: {env_files: [open.env], run: printenv TOKEN}
  token: {grants: {read: [/vault/token, .env]}, env_files: [.env], run: cat vault/token; printenv TOKEN}";

#[test]
fn a_link_with_a_protected_name_bares_nothing() {
    for_each_user(&(TASKS.to_owned() + GRANTED), |jail| {
        jail.outside("mv .env ../env; ln -s ../env .env; mv vault ../vault; ln -s ../vault vault").ok();
        let plant = "mkdir x y z; ln -s ../../env x/tasks.yaml; ln -s ../../vault/token y/tasks.yaml";
        jail.inside(&format!("{plant}; ln -s ../.pipeline z/tasks.yaml; ln -s ../env open.env; pipeline test")).ok();
        jail.refuses(&["cat .env", "cat vault/token", "cat .pipeline/journal.jsonl"]);
        jail.inside("pipeline reads").exits(77).says("no `read` grant").never_says("hunter2");
        jail.inside("pipeline token").ok().prints("TOKEN=hunter2\nhunter2\n");
    });
}

#[test]
fn a_mark_or_a_closed_folder_does_not_blind_the_search() {
    for plant in ["touch certs/CACHEDIR.TAG", "chmod 100 certs", "chmod 0 certs deep"] {
        for_each_user(&(TASKS.to_owned() + GRANTED), |jail| {
            let attempt = "chmod 755 certs deep; cat certs/key.pem || echo x > deep/er/kept.txt";
            jail.refuses(&[&format!("{plant}; echo '{attempt}' > test.sh; pipeline granted"), attempt]);
            jail.outside("chmod 755 certs deep; cat deep/er/kept.txt").prints("original\n");
        });
    }
}

#[test]
fn a_nearer_repository_does_not_free_the_seal() {
    for_each_user(&(TASKS.to_owned() + GRANTED), |jail| {
        jail.outside("mv .git ..; pipelinectl seal --yes").ok();
        jail.inside("git init -q; echo 'rm -r ../.git/pipeline/seals' > test.sh; pipeline granted")
            .exits(1)
            .says("Read-only file system");
    });
}
