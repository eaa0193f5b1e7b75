#!/usr/bin/env bash
# Prints the path of a java that has virtual threads, and first installs one if the machine has none.
source "$(dirname "$0")/lib/common.sh"

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/holdfast/openjdk-21

for java in java /usr/lib/jvm/*/bin/java "$prefix/bin/java"; do
    version=$("$java" --version 2>/dev/null | awk 'NR == 1 { print int($2) }') || continue
    if ((version >= 21)); then
        command -v "$java"
        exit
    fi
done

conda_install "Java 21" openjdk=21 "$prefix"
echo "$prefix/bin/java"
