//! Rewriting an included file's tasks as plain tasks of the file that includes it.

use std::path::{Path, PathBuf};

use super::{
    Kind, Manifest, Task,
    diagnostic::Problem,
    validate::{self, Checked, require},
};

/// What rewriting can't express. Empty for a task of the root's file.
#[derive(Debug, Default)]
pub struct Origin {
    /// The folder of the task's file, from the project root. Paths in its calls are read from there.
    pub folder: PathBuf,
    /// The task's names in its own file and in those between that and the root's.
    pub inner_names: Vec<String>,
    /// How many of the task's first `env_files` come from the top level of those files.
    shared_env_files: usize,
}

impl Task {
    /// The `env_files` that the task names itself.
    pub fn own_env_files(&self) -> &[String] {
        &self.env_files[self.origin.shared_env_files..]
    }
}

impl Manifest {
    /// The included tasks that go by `name` in a file further in.
    pub fn known_inside_as<'a>(&'a self, name: &str) -> impl Iterator<Item = (&'a str, &'a Task)> {
        let tasks = self.tasks.iter().map(|(name, task)| (name.as_str(), task));
        tasks.filter(move |(_, task)| task.origin.inner_names.iter().any(|inner| inner == name))
    }
}

/// Makes the paths of a file in `folder` relative to the project root.
pub(super) fn move_into(folder: &Path, manifest: &mut Manifest) {
    let shift =
        |path: &mut String| *path = folder.join(&path).components().collect::<PathBuf>().to_string_lossy().into();
    let as_glob = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
    manifest.path.iter_mut().chain(&mut manifest.env_files).for_each(shift);
    for task in manifest.tasks.values_mut() {
        task.origin.folder = folder.into();
        shift(task.dir.get_or_insert_default());
        task.steps.iter_mut().filter_map(|step| step.dir.as_mut()).for_each(shift);
        task.path.iter_mut().chain(&mut task.env_files).for_each(shift);
        let paths = task.args.values_mut().filter(|arg| arg.kind() == Kind::Path);
        paths.filter_map(|arg| arg.default.as_mut()).filter(|default| !default.is_empty()).for_each(shift);
        for glob in task.requires.iter_mut().filter_map(|entry| entry.file.as_mut()) {
            *glob = as_glob.join(&glob).to_string_lossy().into();
        }
        for list in [&mut task.pinned, &mut task.grants.write, &mut task.grants.read] {
            list.move_into(folder);
        }
    }
}

/// Adds the tasks of `included` to `manifest`, as `prefix:NAME`.
pub(super) fn adopt(manifest: &mut Manifest, prefix: &str, mut included: Manifest) -> Checked {
    for (inner_name, mut task) in std::mem::take(&mut included.tasks) {
        let name = format!("{prefix}:{inner_name}");
        require!(validate::is_name(&name), [], "`{name}` is too long for a task's name: shorten the prefix");
        require!(
            !manifest.tasks.contains_key(&name),
            [],
            "this include brings a second task named `{name}`: rename one of the two"
        );
        let required = task.requires.iter_mut().filter_map(|entry| entry.succeeded.as_mut());
        for call in task.pre.iter_mut().chain(&mut task.post).chain(&mut task.finally).chain(required) {
            call.task = format!("{prefix}:{}", call.task);
        }
        task.group = Some(task.group.map_or(prefix.into(), |group| format!("{prefix}:{group}")));
        task.origin.inner_names.push(inner_name);
        inherit(&mut task, &included);
        manifest.tasks.insert(name, task);
    }
    Ok(())
}

/// Puts a file's top-level settings into a task, behind the task's own.
fn inherit(task: &mut Task, file: &Manifest) {
    task.env = file.env.clone().into_iter().chain(task.env.drain(..)).collect();
    task.env_files.splice(..0, file.env_files.iter().cloned());
    task.origin.shared_env_files += file.env_files.len();
    task.pass_env.extend_from_slice(&file.pass_env);
    task.path.extend_from_slice(&file.path);
    task.shell = task.shell.take().or_else(|| file.shell.clone());
    task.timeout = task.timeout.or(file.timeout);
    task.grace = task.grace.or(file.grace);
}
