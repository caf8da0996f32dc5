# Completes smctl and smd from their own --help, so that it knows whatever version is installed.

_smd_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

# _smd_operands COMMAND SMCTL: the words that may stand for its first operand.
_smd_operands() {
    case $1 in
    drill) echo handover crash freeze power cable ;;
    'config rollback')
        "$2" config history 2>/dev/null | awk '$1 ~ /^[0-9]+$/ && $2 != "(not" { print $1 }'
        ;;
    log-level) echo error warning notice info debug ;;
    'config show') echo settings partitions qos-policy node-names root-guids routes ;;
    status | drain | undrain | handover | safe-to-stop)
        sed -n 's/^\s*cluster_node\s\+\(\S\+\).*/\1/Ip' /etc/smd/smd.conf 2>/dev/null
        ;;
    esac
}

_smctl() {
    local program=$1 current=$2 previous=$3 typed='' operands='' commands word usage i
    commands=$("$program" --help | sed -n 's/^  \([a-z][a-z-]*\( [a-z-]\+\)\?\)  .*/\1/p')

    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == -* || $word == = || ${COMP_WORDS[i - 1]} =~ ^(--socket|=)$ ]]; then
            continue
        fi
        if grep -qxF -- "$typed" <<<"$commands"; then
            operands=yes
        elif [[ $word != help ]]; then
            typed+=${typed:+ }$word
        fi
    done

    if [[ $previous == --socket ]]; then
        compopt -o default
    elif grep -qxF -- "$typed" <<<"$commands"; then
        # shellcheck disable=SC2086 # a command may be two words
        usage=$("$program" $typed --help | sed -n 1p)
        if [[ $current == -* ]]; then
            _smd_offer "$(grep -o -- '--[a-z-]*' <<<"$usage") --json --socket --help"
        elif [[ $previous == --format ]]; then
            _smd_offer 'ibnetdiscover slurm dot'
        elif [[ $usage =~ FILE|PATH|DIR ]]; then
            compopt -o default
        elif [[ -z $operands && $usage != *"[$previous "* ]]; then
            _smd_offer "$(_smd_operands "$typed" "$program")"
        fi
    elif [[ $current == -* ]]; then
        _smd_offer '--json --socket --help --version'
    else
        _smd_offer "$(awk -v first="$typed" \
            'first == "" { print $1 } first == $1 { print $2 }' <<<"$commands" | sort -u)"
    fi
}

_smd() {
    if [[ $2 == -* ]]; then
        _smd_offer "$("$1" --help | sed -n 's/^  .\{4\}\(--[A-Za-z_-]*\).*/\1/p')"
    fi
}

complete -F _smctl smctl
complete -o default -F _smd smd
