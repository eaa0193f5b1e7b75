#!/usr/bin/env bash
# Makes sure of what the build needs: Rust, a C compiler, libclang for the module API's bindings,
# and OpenSSL for a replica's connection to its primary.
source "$(dirname "$0")/lib/common.sh"

have cargo || die "Holdfast is built with Rust, and cargo is not on the PATH. Install it with rustup."
"$scripts/need.sh" gcc libc6-dev libclang-dev libssl-dev pkg-config
