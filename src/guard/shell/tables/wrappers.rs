//! Programs that run the command among their words.

use crate::guard::shell::{among, options::Options};

pub struct Wrapper {
    names: &'static str,
    /// The subcommands that run a command, if it has others.
    verbs: &'static str,
    /// Flags that take a value, beside those below.
    values: &'static str,
    /// Flags whose value is the folder to run in, a file to read, a file to write, or shell text.
    pub chdir: &'static str,
    pub reads: &'static str,
    pub writes: &'static str,
    pub script: &'static str,
    /// With one of these it runs nothing.
    pub query: &'static str,
    /// With one of these and no command it starts a shell; `*` if it always does.
    pub login: &'static str,
    /// Operands of its own before the command; `None` if the command follows a `--`.
    pub skips: Option<usize>,
    /// It hands its words to a shell as one text.
    pub joins: bool,
    /// It gains rights or fetches code, so `default: deny` does not look past it.
    pub counts_itself: bool,
}

const PLAIN: Wrapper = Wrapper {
    names: "",
    verbs: "",
    values: "",
    chdir: "",
    reads: "",
    writes: "",
    script: "",
    query: "--help --version",
    login: "",
    skips: Some(0),
    joins: false,
    counts_itself: false,
};

const UV: Wrapper = Wrapper {
    values: "--with --with-editable --with-requirements -p --python --project --package --extra --group --only-group \
        --no-group --index --index-url --from --color --cache-dir --config-file",
    chdir: "--directory",
    reads: "--env-file",
    ..PLAIN
};
const NPX: Wrapper = Wrapper {
    values: "-p --package --prefix -w --workspace --filter -F",
    chdir: "-C --dir --cwd",
    script: "-c --call",
    counts_itself: true,
    ..PLAIN
};

const WRAPPERS: &[Wrapper] = &[
    Wrapper {
        names: "nohup setsid builtin busybox unbuffer chronic caffeinate nocache eatmydata valgrind cross-env",
        ..PLAIN
    },
    Wrapper { names: "command", query: "-v -V", ..PLAIN },
    Wrapper { names: "exec", values: "-a", ..PLAIN },
    Wrapper { names: "env", values: "-u --unset", chdir: "-C --chdir", script: "-S --split-string", ..PLAIN },
    Wrapper { names: "timeout gtimeout", values: "-s --signal -k --kill-after", skips: Some(1), ..PLAIN },
    Wrapper { names: "nice ionice", values: "-n -c --adjustment --class", ..PLAIN },
    Wrapper { names: "stdbuf", values: "-i -o -e", ..PLAIN },
    Wrapper { names: "time", values: "-f --format", writes: "-o --output", ..PLAIN },
    Wrapper { names: "strace ltrace", values: "-e -s -p", writes: "-o", ..PLAIN },
    Wrapper { names: "chrt taskset", skips: Some(1), ..PLAIN },
    Wrapper { names: "flock", values: "-w --timeout -E", script: "-c --command", skips: Some(1), ..PLAIN },
    Wrapper { names: "watch", values: "-n --interval", joins: true, ..PLAIN },
    Wrapper { names: "script", script: "-c --command", skips: Some(1), login: "*", ..PLAIN },
    Wrapper { names: "xvfb-run entr", values: "-n -s --server-args", ..PLAIN },
    Wrapper {
        names: "sudo doas",
        values: "-u -g -h -p -C -U --user --group",
        chdir: "-D --chdir",
        login: "-i -s --login --shell",
        counts_itself: true,
        ..PLAIN
    },
    Wrapper {
        names: "su",
        values: "-s --shell -g",
        script: "-c --command",
        skips: Some(1),
        login: "*",
        counts_itself: true,
        ..PLAIN
    },
    Wrapper {
        names: "runuser unshare nsenter systemd-run",
        values: "-u -t -p --user --target --unit",
        counts_itself: true,
        ..PLAIN
    },
    Wrapper {
        names: "tmux",
        verbs: "new new-session new-window neww split-window",
        values: "-s -n -t -L -S",
        chdir: "-c",
        joins: true,
        login: "*",
        counts_itself: true,
        ..PLAIN
    },
    Wrapper { names: "tmux", verbs: "send-keys send", values: "-t -L -S", joins: true, counts_itself: true, ..PLAIN },
    Wrapper {
        names: "screen",
        values: "-S -c",
        query: "-ls -list -l -r -X -v --version --help",
        login: "*",
        counts_itself: true,
        ..PLAIN
    },
    Wrapper { names: "uv", verbs: "run", ..UV },
    Wrapper { names: "uv", verbs: "tool run", counts_itself: true, ..UV },
    Wrapper { names: "uvx", counts_itself: true, ..UV },
    Wrapper { names: "pipx", verbs: "run", values: "--spec --python", counts_itself: true, ..PLAIN },
    Wrapper {
        names: "poetry pipenv pdm hatch rye pixi",
        verbs: "run",
        values: "-e --environment -P --project",
        chdir: "-C --directory",
        ..PLAIN
    },
    Wrapper { names: "conda mamba micromamba", verbs: "run", values: "-n --name -p --prefix", chdir: "--cwd", ..PLAIN },
    Wrapper {
        names: "coverage",
        verbs: "run",
        values: "--source --rcfile --omit --include",
        counts_itself: true,
        ..PLAIN
    },
    Wrapper { names: "npx pnpx bunx", ..NPX },
    Wrapper { names: "npm pnpm yarn bun", verbs: "exec dlx x", ..NPX },
    Wrapper { names: "bundle asdf pyenv rbenv nodenv", verbs: "exec", ..PLAIN },
    Wrapper { names: "direnv", verbs: "exec", skips: Some(1), ..PLAIN },
    Wrapper {
        names: "mise doppler op aws-vault",
        verbs: "exec x run",
        reads: "--env-file",
        skips: None,
        counts_itself: true,
        ..PLAIN
    },
    Wrapper { names: "dotenv dotenvx", verbs: "run", reads: "-f --file -e", counts_itself: true, ..PLAIN },
    Wrapper { names: "nix-shell", script: "--run --command", skips: None, login: "*", counts_itself: true, ..PLAIN },
];

impl Wrapper {
    pub fn valued(&self) -> String {
        [self.values, self.chdir, self.reads, self.writes, self.script].join(" ")
    }

    /// The words after the subcommand, if it is one that runs a command.
    fn after_verb<'a>(&self, args: &'a [String]) -> Option<&'a [String]> {
        if self.verbs.is_empty() {
            return Some(args);
        }
        match Options::leading(args, &self.valued()).1 {
            [first, second, rest @ ..] if self.verbs == format!("{first} {second}") => Some(rest),
            [verb, rest @ ..] if among(self.verbs, verb) && verb != "tool" => Some(rest),
            _ => None,
        }
    }
}

pub fn wrapper<'a>(name: &str, args: &'a [String]) -> Option<(&'static Wrapper, &'a [String])> {
    WRAPPERS.iter().filter(|entry| among(entry.names, name)).find_map(|entry| Some((entry, entry.after_verb(args)?)))
}
