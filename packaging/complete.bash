# Completion for tacet. It starts no program, so nothing that was typed leaves the shell.
# A row is command|word|what follows it|description.
_tacet_rows=(
@ROWS@
)

_tacet() {
    local command=tacet current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local word row follows operands value
    if [[ $current == = ]]; then current=; fi
    if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ ${_tacet_rows[*]} == *"$command $word|"* ]]; then command+=" $word"; fi
    done
    COMPREPLY=()
    for row in "${_tacet_rows[@]}"; do
        [[ $row == "$command|"* ]] || continue
        row=${row#*|} word=${row%%|*} row=${row#*|} follows=${row%%|*}
        if [[ ! $word ]]; then operands=$follows; fi
        if [[ $word == "$previous" ]]; then value=$follows; fi
        if [[ $word && $word == "$current"* && ($word != -* || $current) ]]; then COMPREPLY+=("$word"); fi
    done
    if [[ ${value-} ]]; then COMPREPLY=(); fi
    if [[ ${value:-${operands-}} == path ]]; then compopt -o default; fi
}

complete -F _tacet tacet
