#!/usr/bin/env bats
# make help, and what the scripts say when something is missing. Nothing is installed here.

source "$BATS_TEST_DIRNAME/helpers.bash"

# Usage: with_only 'COMMAND...' SCRIPT ARGUMENT...
# Runs a script on a machine that has only these commands, and the stand-ins in ./bin.
with_only() {
    mkdir -p bin
    for command in bash dirname grep sed $1; do
        ln -sf "$(command -v "$command")" bin/
    done
    PATH=$PWD/bin XDG_CACHE_HOME=$PWD/cache "$project/scripts/$2" "${@:3}"
}

stand_in() {
    mkdir -p bin
    printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

@test "make alone lists every target that has a description" {
    run -0 project_make
    for target in run demo test test-variants install package; do
        [[ $output == *"  $target  "* ]]
    done
    described=$(cat "$project"/Makefile "$project"/scripts/make/*.mk | grep -c $'^[^\t#].* ## ')
    (($(grep -c '^  ' <<<"$output") == described))
    [[ ${lines[0]} == 'Try it'* ]]
}

@test "need.sh is silent when nothing is missing" {
    stand_in apt-get 'echo apt-get ran'
    stand_in dpkg-query 'echo installed'
    run -0 with_only '' need.sh one two
    [[ -z $output ]]
}

@test "without apt, the packages are named, and a missing command is an error" {
    run -0 with_only '' need.sh libclang-dev gcc
    [[ $output == *'Debian packages: libclang-dev gcc' ]]
    HOLDFAST_SERVER='' run -1 with_only '' need-server.sh
    [[ ${lines[1]} == 'Install redis-server, then try again.' ]]
    run -1 with_only '' need-toolchain.sh
    [[ $output == *'cargo is not on the PATH'* ]]
}

@test "a server that is too old, or is none, is named with the cure" {
    for version in 6.2 7.0.4; do
        HOLDFAST_SERVER=$("$project/scripts/server-path.sh" "redis-$version") run -1 "$project/scripts/need-server.sh"
        [[ $output == *'needs Redis 7.0.5 or later'*" is $version"*'export HOLDFAST_SERVER='* ]]
    done
    HOLDFAST_SERVER=$PWD/absent run -1 "$project/scripts/need-server.sh"
    [[ $output == "HOLDFAST_SERVER is not a program: $PWD/absent" ]]
    HOLDFAST_SERVER=true run -1 "$project/scripts/need-server.sh"
    [[ $output == 'HOLDFAST_SERVER is not a Redis or Valkey server: true' ]]
}

@test "server-path.sh says how to get micromamba, and lists the names that it knows" {
    run -1 with_only '' server-path.sh valkey-9.1
    [[ $output == *'micromamba, which is not on the PATH'*'conda install -c conda-forge micromamba'* ]]
    for name in '' redis-1.0 ../redis-8.8; do
        run -1 with_only '' server-path.sh "$name"
        [[ $output == Usage:*redis-*8.8*valkey-*8.0* ]]
    done
}
