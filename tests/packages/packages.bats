#!/usr/bin/env bats
# Each way to install Holdfast takes a lock, in a directory outside the checkout.
# The packages are those in dist/. The installs from git get the last commit.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

git_url=file://$project

newest() { find "$project/dist" -name "$1" -printf '%T@ %p\n' | sort -n | sed -n '$s/^[^ ]* //p'; }

# Usage: start_server_with SNIPPET [ROOT]
# ROOT is where the files went that belong under /.
start_server_with() {
    sed "s|^loadmodule \"|&${2:-}|" "$1" >snippet.conf
    start_testbed_server '{"op":"server","without_module":true,"config":"include '"$PWD"'/snippet.conf"}'
}

start_packaged_server() {
    mkdir -p usr/local
    tar --extract --file "$(newest "holdfast-*-$(uname -m).tar.gz")" --strip-components 1 --directory usr/local
    start_server_with usr/local/share/holdfast/holdfast.conf "$PWD"
}

# While the command runs, the server knows the token that the tool gave it.
assert_tool_takes_a_lock() {
    # shellcheck disable=SC2016  # the command's own shell expands these
    run -0 "$1" --url "redis://127.0.0.1:$PORT" run job -- \
        sh -c 'redis-cli -p "$PORT" LOCK.CHECK job "$HOLDFAST_TOKEN"'
    ((output > 0))
    [[ $(redis-cli -p "$PORT" EXISTS job) == 0 ]]
}

assert_python_takes_a_lock_after_installing() {
    python3 -m venv venv
    venv/bin/pip install --quiet "$1"
    start_packaged_server
    venv/bin/python - "$PORT" <<'EOF'
import sys

import holdfast
import redis

assert holdfast.__file__.startswith(sys.prefix)
client = redis.Redis("127.0.0.1", int(sys.argv[1]))
lock = holdfast.Lock(client, "job")
with lock:
    assert client.execute_command("LOCK.CHECK", "job", lock.token) > 0
assert not client.exists("job")
EOF
}

@test "the .deb" {
    # dpkg checks its dependencies against a copy of this machine's list of packages.
    mkdir -p root/var/lib/dpkg
    cp /var/lib/dpkg/status root/var/lib/dpkg/
    private_dpkg() { PATH=$PATH:/usr/sbin:/sbin dpkg --root "$PWD/root" --log /dev/null --force-not-root "$@"; }
    private_dpkg --install "$(newest 'holdfast_*.deb')" 2> >(grep -v 'files list file' >&2)

    start_server_with root/usr/share/holdfast/holdfast.conf "$PWD/root"
    assert_tool_takes_a_lock root/usr/bin/holdfast

    private_dpkg --purge holdfast 2>/dev/null
    [[ -z $(find root -name '*holdfast*') ]]
}

@test "the tarball" {
    start_packaged_server
    assert_tool_takes_a_lock usr/local/bin/holdfast
}

@test "no binary needs a newer glibc than docs/install.md says" {
    tar --extract --file "$(newest "holdfast-*-$(uname -m).tar.gz")" --strip-components 1
    needed=$(objdump --private-headers bin/holdfast lib/holdfast/libholdfast.so |
        sed -n 's/.* GLIBC_//p' | sort --version-sort | tail -n 1)
    grep "need glibc $needed or later" "$project/docs/install.md"
}

@test "the wheel" {
    assert_python_takes_a_lock_after_installing "$(newest 'holdfast_lock-*.whl')"
}

@test "a clone, with make install" {
    git clone --quiet "$git_url" clone
    clone_make() { env -u HOLDFAST_MODULE -u SUDO_USER make --directory clone "$@"; }
    prefix="$PWD/R&D's \"tools\""
    clone_make install PREFIX="$prefix"
    clone_make install PREFIX=/opt/locks DESTDIR="$PWD/staged"
    grep -qx 'loadmodule "/opt/locks/lib/holdfast/libholdfast.so"' staged/opt/locks/share/holdfast/holdfast.conf

    start_server_with "$prefix/share/holdfast/holdfast.conf"
    assert_tool_takes_a_lock "$prefix/bin/holdfast"

    clone_make uninstall PREFIX="$prefix"
    [[ -z $(find "$prefix" -type f) ]]
}

@test "cargo install --git" {
    cargo install --quiet --locked --git "$git_url" --root cargo holdfast-cli
    start_packaged_server
    assert_tool_takes_a_lock cargo/bin/holdfast
}

@test "pip install git+" {
    assert_python_takes_a_lock_after_installing "git+$git_url#subdirectory=clients/python"
}
