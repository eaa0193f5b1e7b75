#!/usr/bin/env bats
# A Go module outside the checkout installs the client as docs/go.md says, and runs its first example.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

# Usage: block LANGUAGE NUMBER
block() {
    awk -v fence="\`\`\`$1" -v wanted="$2" \
        '/^```/ { inside = ($0 == fence && ++count == wanted); next } inside' "$project/docs/go.md"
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
	if err := example(context.Background(), os.Args[1]); err != nil {
		panic(err)
	}
}

func example(ctx context.Context, address string) error {
$(block go 1)
	return nil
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

@test "the package takes a lock, and brings in neither gocron nor redsync" {
    start_module
    PACKAGE=$project/dist/go bash -euc "$(block sh 1)"
    assert_takes_a_lock
}

@test "the client takes a lock when it comes from a git URL" {
    git clone --quiet --bare "$project" repository.git
    git -C repository.git update-ref refs/heads/main HEAD
    local url=file://$PWD/repository.git
    start_module
    export GIT_ALLOW_PROTOCOL=file:https
    URL=$url bash -euc "$(block sh 2)"
    assert_takes_a_lock
}
