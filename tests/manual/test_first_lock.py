"""Plays the trial in each language. tests/spring_boot does so for Spring Boot."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from pages import ROOT
from trial import PAGE, Trial, program_of


@pytest.fixture
def trial(start):
    return Trial(start)


def test_go(trial, tmp_path):
    source, program = tmp_path / "main.go", tmp_path / "main"
    source.write_text(trial.localised(program_of("docs/go.md", "go")))
    # With -race, it reuses what the client's tests have compiled.
    build = ["go", "-C", ROOT / "clients/go", "build", "-race", "-o", program, source]
    subprocess.run(build, check=True)
    trial.play(program)


def test_node(trial, tmp_path):
    packages = tmp_path / "node_modules"
    packages.mkdir()
    (packages / "holdfast-lock").symlink_to(ROOT / "clients/node")
    (packages / "ioredis").symlink_to(ROOT / "clients/node/node_modules/ioredis")
    (tmp_path / "main.mjs").write_text(trial.localised(program_of("docs/node.md", "js")))
    trial.play("node", tmp_path / "main.mjs")


def test_python(trial):
    program = trial.localised(program_of("docs/python.md", "python"))
    trial.play(sys.executable, "-u", "-c", program)


def test_the_fence_in_sql_refuses_only_a_lower_token():
    (write,) = PAGE.blocks("sql")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE invoices AS SELECT 42 id, 'open' state, 0 token")
        changed = [database.execute(write, {"state": "", "token": it}).rowcount for it in (2, 2, 1)]
    assert changed == [1, 1, 0]
