#!/usr/bin/env bash
# Usage: build-musl.sh DIRECTORY
# Builds the module and the command for musl, into DIRECTORY/bin. They need no library but musl:
# Rust's prebuilt standard library would add libgcc_s, which the servers' Alpine images lack. So this
# builds that library from its source, with the unwinder that comes with it. OpenSSL is linked in too.
source "$(dirname "$0")/../lib/common.sh"

mkdir -p "$1/bin" "$1/unwind"
work=$(cd "$1" && pwd)
target=$(uname -m)-unknown-linux-musl

"$scripts/need.sh" musl-tools g++ perl
[[ -d $work/rust ]] || micromamba create --yes --quiet --prefix "$work/rust" \
    --override-channels --channel conda-forge rust=1.95 rust-src=1.95

if [[ ! -f $work/unwind/libunwind.a ]]; then
    source=$work/rust/lib/rustlib/src/rust/src/llvm-project/libunwind
    cd "$work/unwind" || exit
    compile() {
        musl-gcc -c -O2 -fPIC -funwind-tables -fvisibility=hidden -I "$source/include" \
            -DNDEBUG -D_LIBUNWIND_IS_NATIVE_ONLY -D_LIBUNWIND_HIDE_SYMBOLS "$@"
    }
    compile -fno-exceptions -fno-rtti -nostdinc++ "$source/src/libunwind.cpp"
    compile -fexceptions "$source"/src/UnwindLevel1*.c "$source"/src/*.S
    ar rcs libunwind.a ./*.o
fi

# A module is a shared library, so musl is not linked in.
flags=(-Ctarget-feature=-crt-static -Clinker=musl-gcc "-L$work/unwind")
PATH=$work/rust/bin:$PATH RUSTC_BOOTSTRAP=1 TARGET_CC=musl-gcc \
    BINDGEN_EXTRA_CLANG_ARGS="-nostdinc -isystem /usr/include/$(uname -m)-linux-musl" \
    CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
    cargo build --release --locked --package holdfast --package holdfast-cli --features holdfast/vendored-openssl \
    --manifest-path "$root/Cargo.toml" --target "$target" --target-dir "$work" \
    -Zbuild-std -Zbuild-std-features=panic-unwind,llvm-libunwind
install "$work/$target"/release/{libholdfast.so,holdfast} "$work/bin"
