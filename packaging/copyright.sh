#!/usr/bin/env bash
# copyright.sh OUTPUT [LICENCE...]: tacet's licence, and those of the code that is installed with it.
set -euo pipefail
shopt -s nullglob nocaseglob
cd "$(dirname "$0")/.."
output=$1
shift

# section NAME FILE...: a file that is not there belongs to a library that the system provides.
section() {
    local file
    for file in "${@:2}"; do
        [[ -f $file ]] || continue
        printf '\n======== %s\n\n' "$1"
        cat "$file"
    done
}

mkdir -p "$(dirname "$output")"
{
    cat LICENSE
    echo
    echo "tacet-extract links to Poppler, so a copy of that program in binary form is passed on"
    echo "under the GNU General Public License, version 2 or 3."
    for file; do section "${file##*/}" "$file"; done
    section yyjson .deps/yyjson/LICENSE
    section BLAKE3 /usr/share/cargo/registry/blake3-*/LICENSE
    section toml++ /usr/share/doc/libtomlplusplus-dev/copyright
    if [[ -d web ]]; then
        (cd web && npm ls --omit=dev --all --parseable) | sed 1d | while read -r folder; do
            section "${folder##*/node_modules/}" "$folder"/licen[cs]e*
        done
    fi
} >"$output.tmp"
mv "$output.tmp" "$output"
