#!/usr/bin/env bats
# The tarball for arm64, outside the checkout, on the emulated server that HOLDFAST_SERVER names.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

holdfast() { qemu-aarch64 -L "${HOLDFAST_SERVER%/bin/*}" bin/holdfast --url "redis://127.0.0.1:$PORT" "$@"; }

start_server() { "$HOLDFAST_SERVER" --bind 127.0.0.1 --port "$PORT" --loadmodule "$PWD/lib/holdfast/libholdfast.so"; }

# Usage: assert_lock_outlives_a_crash PAGE-SIZE
assert_lock_outlives_a_crash() {
    local tarballs=("$project"/dist/holdfast-*-aarch64.tar.gz)
    tar --extract --file "${tarballs[-1]}" --strip-components 1
    export QEMU_PAGESIZE=$1
    start_on_free_port 'Ready to accept connections' start_server
    holdfast run job -- true
    # Enough to make the journal grow.
    redis-benchmark -p "$PORT" -q -n 20000 -P 100 -r 100000 LOCK.ACQUIRE other:__rand_int__ A 600000
    token=$(redis-cli -p "$PORT" LOCK.ACQUIRE kept A 600000 | head -n 1)
    interrupt_job KILL

    start_job start_server
    wait_until job_has_said 'Ready to accept connections'
    holdfast run job -- true
    [[ $(holdfast show kept) == *"$token"* ]]
    [[ $(holdfast history job) == *released* ]]
}

@test "its command takes a lock from its module, which keeps it through a crash" {
    assert_lock_outlives_a_crash 4096
}

@test "the same with pages of 64 KB, which some arm64 kernels have" {
    assert_lock_outlives_a_crash 65536
}
