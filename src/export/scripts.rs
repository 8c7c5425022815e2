//! Completion scripts for `pipelinectl`: clap's, and the project's task names after `run` and `reset`.

use clap::Command;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

const BASH_START: &str = "# shellcheck disable=SC2207  # The output of compgen is split on purpose.\n\n";
/// Readline replaces only `$2`, the part of a name after its last `:`.
const BASH: &str = r#"
_pipelinectl_or_task() {
    local before_task='^ *[^ ]+ +(run|reset) +([^ -][^ ]*)?$' typed task
    if [[ ! ${COMP_LINE:0:COMP_POINT} =~ $before_task ]]; then
        _pipelinectl "$@"
        return
    fi
    typed=${BASH_REMATCH[2]} COMPREPLY=()
    while IFS=$'\t' read -r task _; do
        [[ $task == "$typed"* ]] && COMPREPLY+=("${task:${#typed}-${#2}}")
    done < <(pipelinectl complete --tasks 2>/dev/null)
}

complete -F _pipelinectl_or_task -o bashdefault -o default pipelinectl
"#;

const ZSH_START: &str = "_pipelinectl() {\n";
const ZSH: &str = r#"    if [[ $CURRENT == 3 && $words[2] == (run|reset) && $PREFIX != -* ]]; then
        compadd -- ${${(f)"$(pipelinectl complete --tasks 2>/dev/null)"}%%$'\t'*}
        return
    fi
"#;

const FISH: &str = "complete -c pipelinectl -n 'contains -- (commandline -opc)[-1] run reset' -f \
                    -a '(pipelinectl complete --tasks 2>/dev/null)'\n";

pub fn render(shell: Shell, program: &Command) -> String {
    // The generators offer hidden subcommands too.
    let mut shown = Command::new("pipelinectl")
        .version(env!("CARGO_PKG_VERSION"))
        .args(program.get_arguments())
        .subcommands(program.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut generated = |shell: clap_complete::Shell| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut shown, "pipelinectl", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    };
    match shell {
        Shell::Bash => [BASH_START, &generated(clap_complete::Shell::Bash), BASH].concat(),
        Shell::Zsh => generated(clap_complete::Shell::Zsh).replacen(ZSH_START, &[ZSH_START, ZSH].concat(), 1),
        Shell::Fish => generated(clap_complete::Shell::Fish) + FISH + &fish_choices(program),
    }
}

/// clap leaves the values of positional arguments out of its fish script.
fn fish_choices(command: &Command) -> String {
    let values = command.get_positionals().flat_map(clap::Arg::get_possible_values);
    let values = values.map(|value| value.get_name().to_owned()).collect::<Vec<_>>().join(" ");
    let own =
        format!("complete -c pipelinectl -n '__fish_seen_subcommand_from {}' -f -a '{values}'\n", command.get_name());
    (!values.is_empty()).then_some(own).into_iter().chain(command.get_subcommands().map(fish_choices)).collect()
}
