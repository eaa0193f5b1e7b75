#!/usr/bin/env bash
# Usage: need-command.sh COMMAND DEBIAN-PACKAGE
# Installs the package, unless the command is on the PATH already from wherever.
source "$(dirname "$0")/lib/common.sh"

have "$1" || "$scripts/need.sh" "$2"
have "$1" || die "Install $1, then try again."
