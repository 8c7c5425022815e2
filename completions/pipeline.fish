# Completes `pipeline` in fish. Put this file in ~/.config/fish/completions/.

function __pipeline_candidates
    set -l words (commandline -opc)
    pipelinectl complete -- $words[2..] 2>/dev/null
end

function __pipeline_words
    set -l hidden '^:files\t'
    test -n "$(commandline -ct)"; or set hidden '^(:files\t|-)'
    __pipeline_candidates | string match -rv -- $hidden
end

complete -c pipeline --no-files --arguments '(__pipeline_words)'
complete -c pipeline --force-files --condition '__pipeline_candidates | string match -rq "^:files\t"'
