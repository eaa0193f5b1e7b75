#!/usr/bin/env bash
# Usage: venv.sh DIRECTORY
# Makes or updates a virtual environment with this package (editable) and its development tools.
set -euo pipefail

venv=$1
here=$(cd "$(dirname "$0")" && pwd)
wanted=$(echo "$here" && cat "$here/pyproject.toml" "$here/requirements-dev.txt")
if [[ -x $venv/bin/python && -f $venv/installed && $(<"$venv/installed") == "$wanted" ]]; then
    exit 0
fi

python3 -c 'import ensurepip' 2>/dev/null || "$here/../../scripts/need.sh" python3 python3-venv
echo "Installing the Python client and its tools with pip into $venv" >&2
python3 -m venv --clear "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement "$here/requirements-dev.txt" --editable "$here"
echo "$wanted" >"$venv/installed"
