#!/usr/bin/env bash
# Checks Lamina's files with the tools that others open them with. Installs those into BUILD/interchange.
#
#   tests/interchange/run.sh BUILD

set -euo pipefail
LAMINA_BUILD=$(realpath "${1:?name a build folder, such as build/portable}")
export LAMINA_BUILD
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source tools/setup/packages.sh

tools=$LAMINA_BUILD/interchange
if ! cmp --silent tests/interchange/requirements.txt "$tools/requirements.txt"; then
    python3 -c 'import ensurepip' 2>/dev/null || require_packages python3-venv
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check --no-compile \
        --requirement tests/interchange/requirements.txt
    cp tests/interchange/requirements.txt "$tools/"
fi
"$tools/bin/python" -B -m unittest discover --start-directory tests/interchange
