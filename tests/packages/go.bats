#!/usr/bin/env bats
# A Go module outside the checkout installs the client as docs/go.md says, and takes a lock.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

# Usage: commands NUMBER
commands() {
    awk -v wanted="$1" '/^```/ { inside = ($0 == "```sh" && ++count == wanted); next } inside' "$project/docs/go.md" |
        sed "s|/path/to/holdfast|$project|"
}

# The new module has an empty cache, so no earlier build of this version is found. Its proxy is the usual cache.
start_module() {
    go -C "$project/clients/go" mod tidy -diff
    GOPROXY=file://$(go env GOMODCACHE)/cache/download
    export GOPROXY GOSUMDB=off GOMODCACHE=$PWD/cache GOFLAGS="-modcacherw -trimpath" GIT_CONFIG_GLOBAL=$PWD/gitconfig
    mkdir app
    cd app || return
    go mod init app
    cat >main.go <<EOF
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/redis/go-redis/v9"
	"holdfast.invalid/holdfast"
	_ "holdfast.invalid/holdfast/cron"
	_ "holdfast.invalid/holdfast/redsync"
)

func main() {
	locks, _ := holdfast.New(redis.NewClient(&redis.Options{Addr: os.Args[1]}), nil)
	grant, err := locks.Lock(context.Background(), "job")
	if err != nil {
		panic(err)
	}
	fmt.Println("fencing token", grant.Token())
}
EOF
}

assert_takes_a_lock() {
    go build -o app
    start_testbed_server '{"op":"server"}'
    run -0 ./app "127.0.0.1:$PORT"
    [[ $output == "fencing token $(redis-cli -p "$PORT" LOCK.TOKENFLOOR)" ]]
    run -1 grep -E 'gocron|redsync' go.mod go.sum
}

@test "the client takes a lock when it comes from a checkout" {
    start_module
    bash -euc "$(commands 1)"
    assert_takes_a_lock
}

@test "the package takes a lock, and brings in neither gocron nor redsync" {
    start_module
    bash -euc "$(commands 2)"
    assert_takes_a_lock
}

@test "the client takes a lock when it comes from a git URL" {
    git clone --quiet --bare "$project" repository.git
    git -C repository.git update-ref refs/heads/main HEAD
    local url=file://$PWD/repository.git
    start_module
    export GIT_ALLOW_PROTOCOL=file:https
    URL=$url bash -euc "$(commands 3)"
    assert_takes_a_lock
}
