# shellcheck shell=bash
# Completes `pipeline` in bash. Source this file.
# Candidates come from the project, so they never pass through `eval` or `compgen -W`, which would run them.

# Splits the line into the caller's `words` (finished), `current` and `quote` (still open). COMP_WORDS won't do: it
# keeps quotes and breaks at `:`. Readline replaces only $1, which leaves `kept` characters of `current` in place.
_pipeline_split() {
    local line=${COMP_LINE:0:COMP_POINT} i char escaped='' started=''
    for ((i = 0; i < ${#line}; i++)); do
        char=${line:i:1}
        if [[ $escaped ]]; then
            [[ $quote && $char != [\\\"\$\`] ]] && current+=\\
            current+=$char escaped=''
        elif [[ $char == \\ && $quote != \' ]]; then
            escaped=1
        elif [[ $char == "$quote" ]]; then
            quote=''
        elif [[ ! $quote && $char == [\'\"] ]]; then
            quote=$char started=1
        elif [[ ! $quote && $char == [[:space:]] ]]; then
            [[ $current$started ]] && words+=("$current")
            current='' started=''
        else
            current+=$char
        fi
        ((i < ${#line} - ${#1})) && kept=${#current}
    done
}

_pipeline() {
    local words=() current='' quote='' kept=0 line word char
    _pipeline_split "$2"
    COMPREPLY=()
    while IFS= read -r line; do
        word=${line%%$'\t'*}
        if [[ $word == :files ]]; then
            compopt -o default
        elif [[ $word == "$current"* && ($word != -* || $current) ]]; then
            word=${word:kept}
            case $quote in
            \') word=${word//\'/"'\\''"} ;;
            \")
                for char in \\ \" \$ \`; do word=${word//"$char"/"\\$char"}; done
                word=${word//!/'"\!"'}
                ;;
            *) [[ $word ]] && printf -v word %q "$word" ;;
            esac
            # Readline closes the quote, unless the text seems to have closed it.
            [[ $quote && $word == *"$quote" ]] && word+=$quote
            COMPREPLY+=("$word")
        fi
    done < <(pipelinectl complete -- "${words[@]:1}" 2>/dev/null)
}

complete -F _pipeline pipeline
