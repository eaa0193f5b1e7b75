"""Runs the manual's examples as they are printed, with the ports of servers that it starts."""

import os
import re
import subprocess
import sys

import pytest
from pages import PAGES, ROOT, Page
from trial import is_program

from harness.servers import PATIENCE

# These blocks are read from the page by a test with a rig of its own.
READ_BY = {
    ("docs/commands.md", "transcript"): "tests/module/reference.rs",
    ("docs/first-lock.md", "sh"): "tests/manual/trial.py",
    ("docs/first-lock.md", "sql"): "tests/manual/trial.py",
    ("docs/go.md", "sh"): "tests/packages/go.bats",
    ("docs/install.md", "sh"): "tests/manual/test_setups.py",
    ("docs/java.md", "java"): "clients/java/tests/src/test/java/io/holdfast/tests/ManualTest.java",
    ("docs/java.md", "properties"): "tests/spring_boot/test_manual.py",
    ("docs/java.md", "xml"): "tests/spring_boot/test_manual.py",
    ("docs/monitoring.md", "promql"): "tests/monitoring/stack.rs",
    ("docs/monitoring.md", "sh"): "tests/monitoring/stack.rs",
    ("docs/node.md", "js"): "tests/manual/test_first_lock.py",
    ("docs/node.md", "sh"): "tests/packages/node.bats",
    ("docs/node.md", "ts"): "clients/node/tests/manual.test.mjs",
    ("docs/operations.md", "sh"): "tests/module/uninstall.rs",
    ("docs/upgrading.md", "sh"): "tests/manual/test_setups.py",
}
# These are copied from the files of a test.
COPIED_FROM = {
    ("docs/go.md", "go"): "clients/go/tests/manual_test.go",
    ("docs/rust.md", "rust"): "clients/rust/tests/client/manual.rs",
}


def pages_with(language):
    elsewhere = READ_BY | COPIED_FROM
    found = [it for it in PAGES if it.blocks(language) and (it.name, language) not in elsewhere]
    return pytest.mark.parametrize("page", found, ids=str)


def examples(page, language):
    """test_first_lock.py runs the others."""
    return [it for it in page.blocks(language) if not is_program(it)]


@pytest.fixture
def run(server, tmp_path):
    """Runs a command in a folder that has what the examples take for granted."""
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


@pages_with("python")
def test_python(page, run, server):
    for code in examples(page, "python"):
        assert "6379" in code, "it would use a server that is not the test's"
        run(sys.executable, "-c", code.replace("6379", str(server.port)))
    assert server.stat("grants") > 0


@pages_with("sh")
def test_shell(page, shell):
    # CI runs `make test`, and tests/scripts the other targets.
    for code in page.blocks("sh"):
        shell(re.sub(r"^make .*$", "", code, flags=re.M))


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


@pytest.mark.parametrize(("name", "language"), COPIED_FROM)
def test_a_copied_example_is_still_a_part_of_its_test(name, language):
    tested = "".join((ROOT / COPIED_FROM[name, language]).read_text().split())
    copied = examples(Page(name), language)
    assert copied
    assert [it for it in copied if "".join(it.split()) not in tested] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_no_block_is_left_without_a_test(page):
    run_here = {"python", "sh", "console", "conf"}
    # Text is a syntax or a diagram, and no example.
    for language in page.languages() - run_here - {"text"}:
        block = page.name, language
        if block in READ_BY:
            assert page.name in (ROOT / READ_BY[block]).read_text()
        else:
            assert block in COPIED_FROM
