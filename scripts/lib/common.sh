# shellcheck shell=bash
# What every script starts with.

set -euo pipefail

root=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034  # for the scripts that source this file
scripts=$root/scripts

# Progress goes to standard error, so that a script's output can be captured.
say() { printf '%s\n' "$*" >&2; }

die() {
    say "$@"
    exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints a server binary's version, such as 7.0.15.
version_of() { "$1" --version | sed -n 's/.* v=\([0-9.]*\).*/\1/p'; }

# Usage: conda_install NAME PACKAGE PREFIX
conda_install() {
    if ! have micromamba; then
        say "$1 comes from conda-forge through micromamba, which is not on the PATH."
        say "It is a single program: see \"Micromamba Installation\" in the Mamba manual,"
        die "or run \`conda install -c conda-forge micromamba\`."
    fi
    say "Installing $1 from conda-forge into $3"
    micromamba create --yes --quiet --prefix "$3" --override-channels --channel conda-forge "$2" >&2
}
