#!/usr/bin/env bash
# Prints the path of the last release's module, and first builds it from git if it is missing.
source "$(dirname "$0")/lib/common.sh"

commit=1dd5fd5
target=${CARGO_TARGET_DIR:-$root/target}
module=$(mkdir -p "$target/release-$commit" && cd "$target/release-$commit" && pwd)/libholdfast.so

if [[ ! -f $module ]]; then
    say "Building the last release, $commit"
    checkout=$(mktemp -d)
    trap 'rm -rf "$checkout"' EXIT
    git -C "$root" archive "$commit" | tar -x -C "$checkout"
    cargo build --quiet --release --locked --package holdfast \
        --manifest-path "$checkout/Cargo.toml" --target-dir "$checkout/target"
    cp "$checkout/target/release/libholdfast.so" "$module"
fi
echo "$module"
