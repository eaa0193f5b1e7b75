#!/usr/bin/env bash
# Usage: release-path.sh VERSION [driver]
# Prints the path of that release's module, or of its Rust client's driver, and first builds it from git if it is missing.
source "$(dirname "$0")/lib/common.sh"

case ${1:-} in
0.1.0) commit=1dd5fd5 ;;
0.2.0) commit=cc2c120 ;;
*) die "Usage: release-path.sh 0.1.0|0.2.0 [driver]" ;;
esac

releases=${CARGO_TARGET_DIR:-$root/target}/releases
package=holdfast file=libholdfast.so profile=release folder=release
if [[ ${2:-} == driver ]]; then package=holdfast-driver file=holdfast-driver profile=dev folder=debug; fi
built=$(mkdir -p "$releases/$1" && cd "$releases/$1" && pwd)/$file

# The releases share their libraries' builds, and so take turns.
exec 9>"$releases/turn"
flock 9
if [[ ! -f $built ]]; then
    say "Building $package $1"
    checkout=$(mktemp -d)
    trap 'rm -rf "$checkout"' EXIT
    # With the commit's own dates, cargo would take one release's build for another's.
    git -C "$root" archive "$commit" | tar --extract --touch --directory "$checkout"
    cargo build --quiet --profile $profile --locked --package $package \
        --manifest-path "$checkout/Cargo.toml" --target-dir "$releases/build"
    mv "$releases/build/$folder/$file" "$built"
fi
echo "$built"
