"""A client of `holdfast-testbed`, which starts the project's servers and proxies."""

import json
import os
import subprocess
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[4]
PROGRAM = os.environ.get("HOLDFAST_TESTBED", ROOT / "target/debug/holdfast-testbed")


class Testbed:
    """`testbed.kill(port=1)` gives the order `kill`. See tests/testkit/src/bin."""

    __test__ = False

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([PROGRAM], text=True, **pipes)
        self._mutex = threading.Lock()
        self._started = []

    def __getattr__(self, op):
        def order(**fields):
            with self._mutex:
                print(json.dumps({"op": op} | fields), file=self._process.stdin, flush=True)
                reply = json.loads(self._process.stdout.readline())
            assert "error" not in reply, reply["error"]
            self._started += [reply["id"]] if "id" in reply else []
            return reply

        return order

    def close(self):
        """Fail if a server crashed, or the module panicked."""
        with self._process:
            for started in reversed(self._started):
                self.stop(id=started)
