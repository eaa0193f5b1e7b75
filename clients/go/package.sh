#!/usr/bin/env bash
# Usage: package.sh DIRECTORY
# Makes the directory a Go module proxy that has this module, at the project's version.
set -euo pipefail

mkdir -p "$1"
proxy=$(cd "$1" && pwd)
cd "$(dirname "$0")"
module=$(sed -n 's/^module //p' go.mod)
version=v$(sed -n '/^\[workspace.package\]/,/^\[/s/^version = "\(.*\)"/\1/p' ../../Cargo.toml)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/$module@$version"
cp -R go.mod go.sum ./*.go cron redsync ../../LICENSE "$stage/$module@$version"

versions=$proxy/$module/@v
rm -rf "$versions"
mkdir -p "$versions"
echo "$version" >"$versions/list"
echo "{\"Version\":\"$version\"}" >"$versions/$version.info"
cp go.mod "$versions/$version.mod"
cd "$stage"
zip --quiet --recurse-paths --no-dir-entries "$versions/$version.zip" "$module@$version"
