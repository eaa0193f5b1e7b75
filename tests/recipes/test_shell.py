import os
import shutil
from urllib.parse import quote

import redis

from harness.servers import PATIENCE

SCRIPT = "shell/with-lock.sh"
PRINT_TOKEN_AND_READ = ["sh", "-c", 'echo "$HOLDFAST_TOKEN"; read -r code; exit "$code"']


def test_runs_take_turns_and_pass_on_the_token_and_the_exit_code(server, launch):
    key = "a key; $(with) *"
    first = launch(SCRIPT, key, *PRINT_TOKEN_AND_READ)
    token = int(first.stdout.readline())
    assert token == server.holder(key)["token"]
    second = launch(SCRIPT, key, *PRINT_TOKEN_AND_READ, WAIT_SECONDS="60")
    server.await_waiters(key, 1)
    first.communicate("7\n")
    assert int(second.communicate("0\n")[0]) > token
    assert (first.returncode, second.returncode, server.admin.dbsize()) == (7, 0, 0)


def test_a_busy_lock_runs_nothing(server, launch):
    server.call("LOCK.ACQUIRE", "k", "other", 60_000)
    run = launch(SCRIPT, "k", "echo", "ran", WAIT_SECONDS="0")
    output, errors = run.communicate()
    assert (run.returncode, output, errors.split()[0]) == (75, "", "LOCKED")


def test_a_server_without_the_module_runs_nothing(start, launch):
    run = launch(SCRIPT, "k", "echo", "ran", REDIS_URL=start(module=False).url)
    output, errors = run.communicate()
    assert (run.returncode, output) == (69, "")
    assert "unknown command" in errors


def test_a_database_in_the_url_is_honoured_or_refused(server, launch):
    server.client(redis, db=2).execute_command("LOCK.ACQUIRE", "k", "other", 60_000)
    for database, code in [("/2", 75), ("/2?protocol=3", 75), ("?db=2", 64)]:
        run = launch(SCRIPT, "k", "echo", "ran", REDIS_URL=server.url + database, WAIT_SECONDS="0")
        assert (run.communicate()[0], run.returncode) == ("", code)


def test_a_login_works_and_its_password_is_in_no_argument(server, launch, tmp_path):
    password = r"hush @:/%41\n $(x) &"
    server.call("ACL", "SETUSER", "app", "on", f">{password}", "~*", "+@all")
    server.call("ACL", "SETUSER", "default", f">{password}2")
    spy, seen = tmp_path / "redis-cli", tmp_path / "arguments"
    spy.write_text(f'#!/bin/sh\necho "$*" >>{seen}\nexec {shutil.which("redis-cli")} "$@"\n')
    spy.chmod(0o755)
    encoded = quote(password, safe="")
    for login, variables in [
        (f"app:{encoded}@", {}),
        (f":{encoded}2@", {}),
        (f"{encoded}2@", {}),
        ("app:@", {"REDISCLI_AUTH": password}),
        ("", {"REDISCLI_AUTH": f"{password}2"}),
    ]:
        url, path = server.url.replace("//", f"//{login}"), f"{tmp_path}:{os.environ['PATH']}"
        run = launch(SCRIPT, "k", "echo", "ran", REDIS_URL=url, PATH=path, **variables)
        assert run.communicate() == ("ran\n", "")
    assert "hush" not in seen.read_text()


def test_a_command_is_stopped_before_the_lease_ends(server, launch):
    assert launch(SCRIPT, "k", "sleep", PATIENCE, LEASE_SECONDS="5").wait() == 124
    assert server.stat("releases") == 1


def test_a_signal_reaches_the_command_and_the_lock_outlasts_it(server, launch):
    slow_to_stop = "trap 'redis-cli -u $REDIS_URL EXISTS k; exit 9' TERM; echo; read -r _"
    run = launch(SCRIPT, "k", "sh", "-c", slow_to_stop)
    run.stdout.readline()
    run.terminate()
    assert run.stdout.readline() == "1\n"
    assert (run.wait(), server.admin.dbsize()) == (9, 0)
