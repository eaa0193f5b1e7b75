"""Runs each recipe as its users would: as a program, with the server in REDIS_URL."""

import os
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def launch(server):
    processes = []

    def start(*command, **environment):
        environment = os.environ | {"REDIS_URL": server.url} | environment
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        words = list(map(str, command))
        processes.append(Popen(words, cwd=EXAMPLES, env=environment, text=True, **streams))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
