#!/usr/bin/env bash
# Usage: build-arm64.sh DIRECTORY
# Cross-compiles the module and the command for arm64, into DIRECTORY/bin. They link to Debian 12's OpenSSL.
# conda-forge lacks this Rust's standard library for arm64, so that is built from its source.
source "$(dirname "$0")/../lib/common.sh"

mkdir -p "$1/bin"
work=$(cd "$1" && pwd)
target=aarch64-unknown-linux-gnu
triplet=aarch64-linux-gnu
openssl=$work/openssl/usr

"$scripts/need.sh" "gcc-$triplet" libc6-dev-arm64-cross
[[ -d $work/rust ]] || micromamba create --yes --quiet --prefix "$work/rust" \
    --override-channels --channel conda-forge rust=1.95 rust-src=1.95

if [[ ! -e $openssl/lib/$triplet/libssl.so ]]; then
    suite=bookworm architecture=arm64
    source "$(dirname "$0")/../lib/other-debian.sh"
    unpack_with_libraries libssl-dev "$work/openssl"
fi

PATH=$work/rust/bin:$PATH RUSTC_BOOTSTRAP=1 \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$triplet-gcc \
    OPENSSL_LIB_DIR=$openssl/lib/$triplet OPENSSL_INCLUDE_DIR=$openssl/include \
    TARGET_CC=$triplet-gcc TARGET_CFLAGS="-I$(printf %q "$openssl/include/$triplet")" CC_SHELL_ESCAPED_FLAGS=1 \
    BINDGEN_EXTRA_CLANG_ARGS="--sysroot=/usr/$triplet" \
    cargo build --release --locked --package holdfast --package holdfast-cli \
    --manifest-path "$root/Cargo.toml" --target "$target" --target-dir "$work" -Zbuild-std
install "$work/$target"/release/{libholdfast.so,holdfast} "$work/bin"
