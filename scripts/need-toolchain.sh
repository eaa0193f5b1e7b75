#!/usr/bin/env bash
# Makes sure of what the build needs: Rust, a C compiler, and libclang for the module API's bindings.
source "$(dirname "$0")/lib/common.sh"

have cargo || die "Holdfast is built with Rust, and cargo is not on the PATH. Install it with rustup."
"$scripts/need.sh" gcc libc6-dev libclang-dev
