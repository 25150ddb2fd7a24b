#!/usr/bin/env bash
# Runs the `sh` blocks of a page of the manual, in a scratch folder that has the repository's examples/.
#
#   tests/tutorial.sh BUILD_FOLDER PAGE

set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$(realpath "$1")
commands=$(awk '/^```/ { inside = ($0 == "```sh"); next } inside' "$2")
[[ -n $commands ]] || { echo "$2 has no commands" >&2 && exit 1; }

scratch=$(mktemp --directory)
trap 'rm -r "$scratch"' EXIT
ln --symbolic "$root/examples" "$scratch"
cd "$scratch"
PATH=$build:$build/examples:$PATH bash -euxo pipefail -c "$commands"
