#!/usr/bin/env bash
# Usage: release-path.sh VERSION
# Prints the path of that release's module, and first builds it from git if it is missing.
source "$(dirname "$0")/lib/common.sh"

case ${1:-} in
0.1.0) commit=1dd5fd5 ;;
0.2.0) commit=cc2c120 ;;
*) die "Usage: release-path.sh 0.1.0|0.2.0" ;;
esac

releases=${CARGO_TARGET_DIR:-$root/target}/releases
module=$(mkdir -p "$releases/$1" && cd "$releases/$1" && pwd)/libholdfast.so

# The releases share their libraries' builds, and so take turns.
exec 9>"$releases/turn"
flock 9
if [[ ! -f $module ]]; then
    say "Building Holdfast $1"
    checkout=$(mktemp -d)
    trap 'rm -rf "$checkout"' EXIT
    # With the commit's own dates, cargo would take one release's build for another's.
    git -C "$root" archive "$commit" | tar --extract --touch --directory "$checkout"
    cargo build --quiet --release --locked --package holdfast \
        --manifest-path "$checkout/Cargo.toml" --target-dir "$releases/build"
    mv "$releases/build/release/libholdfast.so" "$module"
fi
echo "$module"
