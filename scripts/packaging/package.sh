#!/usr/bin/env bash
# Usage: package.sh [PLATFORM]
# Makes a tarball for /usr/local and a .deb in dist/. Each holds what `make install` does.
# For another platform, such as aarch64 or x86_64-musl, it makes only the tarball.
source "$(dirname "$0")/../lib/common.sh"

dist=$root/dist
package_id=$(cargo pkgid --manifest-path "$root/Cargo.toml" --package holdfast)
version=${package_id##*[#@]}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$dist"
cd "$stage" || exit
umask 022

# Usage: make_tarball PLATFORM
make_tarball() {
    local name=holdfast-$version-linux-$1
    DESTDIR=tarball PREFIX=/usr/local "$scripts/packaging/install.sh"
    mv tarball/usr/local "$name"
    tar --create --gzip --owner 0 --group 0 --file "$dist/$name.tar.gz" "$name"
    echo "$dist/$name.tar.gz"
}

make_deb() {
    local tree=debian/holdfast architecture depends deb
    DESTDIR=$tree PREFIX=/usr "$scripts/packaging/install.sh"
    architecture=$(dpkg --print-architecture)
    deb=$dist/holdfast_${version}_$architecture.deb

    # dpkg-shlibdeps works only in what looks like a source package.
    touch debian/control
    mkdir "$tree/DEBIAN"
    depends=$(dpkg-shlibdeps -O "$tree/usr/bin/holdfast" "$tree/usr/lib/holdfast/libholdfast.so")

    sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@DEPENDS@/${depends#*=}/" \
        "$scripts/packaging/control" >"$tree/DEBIAN/control"
    dpkg-deb --root-owner-group --build "$tree" "$deb" >/dev/null
    echo "$deb"
}

if (($#)); then
    make_tarball "$1"
else
    make_tarball "$(uname -m)"
    "$scripts/need-command.sh" dpkg-shlibdeps dpkg-dev
    make_deb
fi
