# Completion for tacet. It starts no program, so nothing that was typed leaves the shell.
# A row is command|word|what follows it|description.
set -g __tacet_rows \
@ROWS@

function __tacet_is_at
    set -l command tacet
    for word in (commandline -opc)[2..]
        set -l start (string escape --style=regex -- "$command $word|")
        string match -qr -- "^$start" $__tacet_rows; and set command "$command $word"
    end
    test $command = $argv[1]
end

complete -c tacet -f
for row in $__tacet_rows
    set -l field (string split -m 3 '|' -- $row)
    set -l how
    test $field[3] = path; and set how -F
    switch $field[2]
        case '--*'
            test -n $field[3]; and set -a how -r
            test $field[3] = text; and set -a how -f
            set -a how -l (string sub -s 3 -- $field[2])
        case ''
            set -q how[1]; or continue
        case '*'
            set how -a $field[2]
    end
    complete -c tacet -n "__tacet_is_at '$field[1]'" $how -d $field[4]
end
