#!/usr/bin/env bats
# The tarball for arm64, outside the checkout, on the emulated server that HOLDFAST_SERVER names.
# The emulator cannot do `holdfast run`, which needs PR_SET_CHILD_SUBREAPER, nor map an empty file with pages above 4 KB.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

holdfast() { qemu-aarch64 -L "${HOLDFAST_SERVER%/bin/*}" bin/holdfast --url "redis://127.0.0.1:$PORT" "$@"; }

start_server() { "$HOLDFAST_SERVER" --bind 127.0.0.1 --port "$PORT" --loadmodule "$PWD/lib/holdfast/libholdfast.so"; }

@test "its module keeps a lock through a crash, and its command tells of that lock" {
    tarballs=("$project"/dist/holdfast-*-aarch64.tar.gz)
    tar --extract --file "${tarballs[-1]}" --strip-components 1
    start_on_free_port 'Ready to accept connections' start_server
    holdfast doctor
    token=$(redis-cli -p "$PORT" LOCK.ACQUIRE kept A 600000 | head -n 1)
    interrupt_job KILL

    start_job start_server
    wait_until job_has_said 'Ready to accept connections'
    [[ $(redis-cli -p "$PORT" LOCK.RELEASE kept A TOKEN "$token") == 0 ]]
    [[ $(holdfast history kept) == *"$token"*released* ]]
}
