#compdef tacet
# It starts no program, so nothing that was typed leaves the shell.
# A row is command|word|what follows it|description.
local -a rows=(
@ROWS@
)
local command=tacet word row operands value
local -a field offered

for word in "${(@)words[2,CURRENT-1]}"; do
    [[ ${rows[*]} == *"$command $word|"* ]] && command+=" $word"
done
for row in "${rows[@]}"; do
    field=("${(@s:|:)row}")
    [[ $field[1] == "$command" ]] || continue
    [[ -z $field[2] ]] && operands=$field[3] && continue
    [[ $field[2] == "$words[CURRENT-1]" ]] && value=$field[3]
    [[ $field[2] != -* || $PREFIX == -* ]] && offered+=("$field[2]:${(j:|:)field[4,-1]}")
done

if [[ -z $value ]] && (($#offered)); then
    _describe $command offered
elif [[ ${value:-$operands} == path ]]; then
    _files
fi
