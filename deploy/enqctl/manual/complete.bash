# Bash completion for enq's programs. The build puts three tables above this: _enq_commands,
# _enq_settings, and _enq_options by command, in which an option that takes a value ends with "=".
# shellcheck shell=bash disable=SC2154

# Sets `command` to the one that has been typed, or `candidates` to the words that could name one.
_enq_find_command() {
    local typed=" ${COMP_WORDS[*]:1:COMP_CWORD-1} " name before shortest=$((${#COMP_LINE} + 1))
    for name in "${_enq_commands[@]}"; do
        before=${typed%% "$name" *}
        if [[ $before != "$typed" ]] && ((${#before} < shortest)); then
            command=$name shortest=${#before}
        fi
    done
    [[ $command ]] && return
    candidates=${_enq_commands[*]%% *}
    for name in "${_enq_commands[@]}"; do
        [[ $name == "$previous "* ]] && candidates=${name#* }
    done
}

# With no candidate, bash completes file names.
_enq_complete() {
    local program=${1##*/} current=$2 previous=$3 command='' candidates='' options='--help --version'
    COMPREPLY=()
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' -- '* ]] && return
    [[ $previous == = || ${COMP_WORDS[COMP_CWORD]} == *=* ]] && return
    case $program in
    enqctl) _enq_find_command ;;
    ensmon | enqt) command=$program ;;
    esac
    [[ $command || $candidates ]] && options="${_enq_options[general]} ${_enq_options[${command:-general}]}"

    if [[ " $options " == *" $previous= "* ]]; then
        candidates=
        [[ $previous == -H ]] && candidates=$(compgen -A hostname)
    elif [[ $current == -* ]]; then
        candidates=${options//=/}
    elif [[ $current || $program != enqctl ]]; then
        candidates+=" $_enq_settings"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$current" | sort -u)
    if [[ ${COMPREPLY[*]} == *= ]]; then
        compopt -o nospace 2>/dev/null
    fi
}

complete -o default -F _enq_complete enqctl ensmon enqt enqserver enqreplicator
