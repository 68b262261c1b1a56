#!/usr/bin/env bash
# describe.sh PROGRAM VERSION FOLDER: writes the man page and the shells' completions. They are made
# from the program's --help, which src/cli/command.c prints from the command and flag tables.
set -euo pipefail
program=$1 version=$2 out=$3 here=$(dirname "$0")
manual="" words=""

roff() {
    local text=${1//\\/\\e}
    manual+="\\&${text//-/\\-}"$'\n'
}

# A row of the completions' table: command|word|what follows it|description. An empty word stands
# for the command's operands.
row() {
    local follows=${3:+text}
    [[ ! $3 =~ FILE|FOLDER|PATH|COMMAND ]] || follows=path
    words+="$1|$2|$follows|$4"$'\n'
}

describe() {
    local command="tacet${*:+ $*}" line lines below=() name
    local help && help=$("$program" "$@" --help)
    mapfile -t lines <<<"$help"
    if [[ ${lines[2]} == "Usage: $command [FLAGS] "* ]]; then
        manual+=".SS \"$command\""$'\n'
        line=${lines[2]#Usage: } && roff "${line% }"
        manual+=$'.PP\n' && roff "${lines[0]}."
        row "$command" "" "${lines[2]#*FLAGS] }" ""
    fi
    for line in "${lines[@]:4}"; do
        if [[ $line =~ ^\ \ (--[a-z0-9-]+)\ ([^ ]*)\ +(.+)$ ]]; then
            local flag=("${BASH_REMATCH[@]:1}")
            row "$command" "${flag[@]}"
            [[ ${flag[0]} != --help && ${flag[0]} != --config ]] || continue
            manual+=$'.TP\n.B\n' && roff "${flag[0]}${flag[1]:+ ${flag[1]}}" && roff "${flag[2]}"
        elif [[ $line =~ ^\ \ ([a-z-]+)\ +(.+)$ ]]; then
            below+=("${BASH_REMATCH[1]}")
            row "$command" "${BASH_REMATCH[1]}" "" "${BASH_REMATCH[2]}"
        else
            echo "describe.sh: '$command --help' has a line of an unknown form: $line" >&2
            exit 1
        fi
    done
    for name in "${below[@]}"; do describe "$@" "$name"; done
}

# fill TEMPLATE MARK TEXT
fill() {
    local template && template=$(<"$here/$1")
    template=${template//@VERSION@/$version}
    printf '%s\n' "${template%%"$2"*}$3${template#*"$2"}"
}

describe
row tacet --version "" "Show the versions of tacet and its libraries"
# As words in single quotes, which all three shells read alike once backslashes are gone.
quoted=$(printf '%s' "$words" | sed -e 's/\\//g' -e "s/'/'\\\\''/g" -e "s/.*/    '&' \\\\/")
quoted=${quoted% \\}

mkdir -p "$out"
fill tacet.man @COMMANDS@ "${manual%$'\n'}" | gzip -9n >"$out/tacet.1.gz"
fill complete.bash @ROWS@ "$quoted" >"$out/tacet.bash"
fill complete.zsh @ROWS@ "$quoted" >"$out/_tacet"
fill complete.fish @ROWS@ "$quoted" >"$out/tacet.fish"
