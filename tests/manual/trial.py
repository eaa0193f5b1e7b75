"""The trial of docs/first-lock.md: a language page's program holds a lock through a failover."""

import re
import signal
import subprocess
from contextlib import ExitStack

from pages import ROOT, Page

from harness.servers import PATIENCE, Sentinel, until

PAGE = Page("docs/first-lock.md")
SENTINEL_PORTS = (7103, 7104, 7105)
PRINTED_WRITES, WRITES = 20, 3


def is_program(block):
    return "fenced_set" in block


def program_of(name, language):
    (program,) = filter(is_program, Page(name).blocks(language))
    return program


def _writes(lines):
    """The token and the fence's answer, from each line that has them."""
    found = (re.fullmatch(r"(\d{16}) ([01])\n", line) for line in lines)
    return ((int(it[1]), int(it[2])) for it in found if it)


class Trial:
    def __init__(self, start):
        self.store, self.group = start(), Sentinel(start, replicas=2)
        sentinels = zip(SENTINEL_PORTS, (port for _, port in self.group.addresses), strict=True)
        self._numbers = {6379: self.store.port, PRINTED_WRITES: WRITES, **dict(sentinels)}
        self._type_in("FUNCTION LOAD")

    def localised(self, text):
        """With this trial's servers, and fewer writes."""
        pattern = r"\b(" + "|".join(map(str, self._numbers)) + r")\b"
        return re.sub(pattern, lambda it: str(self._numbers[int(it[0])]), text)

    def _type_in(self, words):
        (command,) = (it for it in PAGE.blocks("sh") if words in it)
        # A later -p wins.
        command = self.localised(command.replace("redis-cli", "redis-cli -e -p 6379"))
        subprocess.run(["bash", "-c", command], cwd=ROOT, check=True, timeout=PATIENCE)

    def play(self, *command):
        with ExitStack() as copies:

            def launch():
                copy = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
                copies.enter_context(copy)
                copies.callback(copy.kill)
                return copy

            holder, old_primary = launch(), self.group.primary_of("invoice:42")
            held = _writes(holder.stdout)
            token, accepted = next(held)
            # So that it holds the lock for as long as the failover takes.
            holder.send_signal(signal.SIGSTOP)
            waiter = launch()
            old_primary.await_waiters("invoice:42", 1)
            self._type_in("SENTINEL FAILOVER")
            until(lambda: self.group.primary_of("invoice:42").port != old_primary.port)
            holder.send_signal(signal.SIGCONT)

            assert [(token, accepted), *held] == [(token, 1)] * WRITES
            later = list(_writes(waiter.stdout))
            assert later == [(later[0][0], 1)] * WRITES
            assert later[0][0] > token
            assert (holder.wait(PATIENCE), waiter.wait(PATIENCE)) == (0, 0)
        assert self.store.call("FCALL", "fenced_set", 1, "invoice", token, "late") == 0
