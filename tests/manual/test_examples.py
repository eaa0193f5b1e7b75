"""Runs the manual's examples as they are printed, with the ports of servers that it starts."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from pages import PAGES, ROOT, Page, tracked

from harness.servers import PATIENCE

# These blocks are read from the page by a test with a rig of its own.
READ_BY = {
    ("docs/commands.md", "transcript"): "tests/module/reference.rs",
    ("docs/operations.md", "sh"): "tests/module/uninstall.rs",
    ("docs/install.md", "sh"): "tests/manual/test_setups.py",
    ("docs/upgrading.md", "sh"): "tests/chaos/src/drill/manual.rs",
    ("docs/monitoring.md", "promql"): "tests/monitoring/stack.rs",
    ("docs/monitoring.md", "sh"): "tests/monitoring/stack.rs",
    ("docs/java.md", "java"): "clients/java/tests/src/test/java/io/holdfast/tests/ManualTest.java",
    ("docs/java.md", "xml"): "tests/packages/jars.bats",
    ("docs/go.md", "sh"): "tests/packages/go.bats",
    ("docs/node.md", "ts"): "clients/node/tests/manual.test.mjs",
}
# These are copied from the files of a test.
COPIED_FROM = {
    ("docs/rust.md", "rust"): ["clients/rust/tests"],
    ("docs/go.md", "go"): ["clients/go/tests/manual_test.go"],
    ("docs/using.md", "java"): ["tests/recipes/java"],
    ("docs/migration.md", "java"): ["clients/java/*/src/test/*", "examples/spring-boot/src"],
}
SENTINEL_PORTS = (7103, 7104, 7105)
JAVA_PROGRAM = """
import io.holdfast.*;
import io.holdfast.jedis.*;
class Main { public static void main(String[] arguments) throws Exception { %s } }
"""


def pages_with(language):
    elsewhere = READ_BY | COPIED_FROM
    found = [it for it in PAGES if it.blocks(language) and (it.name, language) not in elsewhere]
    return pytest.mark.parametrize("page", found, ids=str)


@pytest.fixture
def run(server, tmp_path):
    """Runs a command in a folder that has what the examples take for granted."""
    for name in "examples", "deploy":
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "backup.sh").write_text('#!/bin/sh\necho "$HOLDFAST_TOKEN"\n')
    (tmp_path / "backup.sh").chmod(0o755)
    environment = os.environ | {"REDIS_URL": server.url}

    def run(*command):
        options = {"cwd": tmp_path, "env": environment, "timeout": PATIENCE, "text": True}
        done = subprocess.run(command, capture_output=True, check=False, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def shell(run, server):
    # The manual prints the replies as a terminal shows them.
    redis_cli = f'redis-cli() {{ command redis-cli -e --no-raw -p {server.port} "$@"; }}\n'
    return lambda script: run("bash", "-eu", "-c", redis_cli + script)


def sentinels(start):
    group = start.testbed.sentinel(replicas=2)
    return dict(zip(SENTINEL_PORTS, group["sentinels"], strict=True))


@pytest.fixture
def localise(server, start):
    def localise(code):
        ports = {6379: server.port}
        if str(SENTINEL_PORTS[0]) in code:
            ports |= sentinels(start)
        pattern = r"\b(" + "|".join(map(str, ports)) + r")\b"
        code, found = re.subn(pattern, lambda it: str(ports[int(it[0])]), code)
        assert found, "without a port, the example would use a server that is not the test's"
        return code

    return localise


def assert_prints_a_token(output):
    assert re.search(r"\b\d{16}\b", output), output


@pages_with("python")
def test_python(page, run, localise):
    assert_prints_a_token(run(sys.executable, "-c", localise("".join(page.blocks("python")))))


@pages_with("java")
def test_java(page, run, localise, tmp_path):
    for code in page.blocks("java"):
        program = code if code.startswith("import") else JAVA_PROGRAM % code
        (tmp_path / "Main.java").write_text(localise(program))
        assert_prints_a_token(run("java", "-cp", os.environ["JAVA_JARS"], "Main.java"))


@pages_with("sh")
def test_shell(page, shell):
    # CI runs `make test`, and tests/scripts the two targets that go on until they are stopped.
    for code in page.blocks("sh"):
        shell(re.sub(r"^make (test|run|run-sentinel)( .*)?$", "", code, flags=re.M))


@pages_with("console")
def test_console(page, shell):
    def shape(output):
        words = re.sub(r"\S*\d\S*", "0", re.sub(r" +# .*", "", output)).split()
        return re.sub(r"0( 0)*", "0", " ".join(words))

    for step in re.split(r"^\$ ", "".join(page.blocks("console")), flags=re.M)[1:]:
        command, printed = step.split("\n", 1)
        assert shape(shell(command)) == shape(printed)


@pages_with("conf")
def test_a_server_starts_with_the_settings(page, start):
    for lines in page.blocks("conf"):
        assert start(lines).call("PING")


def test_the_fenced_read_and_write_refuse_a_stale_holder():
    (statements,) = Page("docs/using.md").blocks("sql")
    read, write = statements.splitlines()
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE documents AS SELECT 'a' name, 0 token, 'old' body")

        def holder(token, statement):
            return database.execute(statement, {"name": "a", "token": token, "body": "new"})

        assert holder(1, read).fetchall() == holder(2, read).fetchall() == [("old",)]
        assert (holder(1, write).rowcount, holder(2, write).rowcount) == (0, 1)
        assert holder(1, read).fetchall() == []


@pytest.mark.parametrize(("name", "language"), COPIED_FROM)
def test_a_copied_example_is_still_a_part_of_its_test(name, language):
    sources = "".join((ROOT / it).read_text() for it in tracked(*COPIED_FROM[name, language]))
    tested, examples = "".join(sources.split()), Page(name).blocks(language)
    assert examples
    assert [it for it in examples if "".join(it.split()) not in tested] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_no_block_is_left_without_a_test(page):
    run_here = {"python", "java", "sh", "console", "conf"}
    # Text is a syntax or a diagram, and no example.
    for language in page.languages() - run_here - {"text"}:
        block = page.name, language
        if block in READ_BY:
            assert page.name in (ROOT / READ_BY[block]).read_text()
        else:
            assert block in COPIED_FROM or block == ("docs/using.md", "sql")
