"""Ctrl-C, or the exception of another signal's handler, at each line of the client in turn."""

import itertools
import linecache
import sys
from pathlib import Path

import pytest
import redis

import holdfast
from harness.servers import until

PACKAGE = str(Path(holdfast.__file__).parent)
# Tracing also stops where the interpreter never looks for a signal: at `try`, and as `with` ends.
NO_SIGNAL_HERE = ("try:", "with ", "unlock = None")


class Interrupter:
    def __init__(self, lines, kind):
        self._kind = kind
        self._left = lines
        self._seen = set()
        self.place = None

    def __call__(self, frame, event, _):
        file = frame.f_code.co_filename
        if not file.startswith(PACKAGE):
            return None
        text = linecache.getline(file, frame.f_lineno).strip()
        if event == "line" and not text.startswith(NO_SIGNAL_HERE):
            # A loop's later rounds would add time, and nothing new.
            self._left -= (frame, frame.f_lineno) not in self._seen
            self._seen.add((frame, frame.f_lineno))
            if self._left == 0:
                self.place = f"{file}:{frame.f_lineno}"
                raise self._kind
        return self


def nested(lock):
    with lock, lock:
        pass


def once(lock):
    with lock:
        pass


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(
    ("kind_of_lock", "use", "options", "interrupt"),
    [
        (holdfast.Lock, nested, {}, KeyboardInterrupt),
        (holdfast.Mutex, once, {"owner": "job"}, TimeoutError),
        (holdfast.Mutex, once, {"ephemeral": True, "linger": 600}, OSError),
    ],
)
def test_an_interrupt_at_any_line_leaks_nothing_and_blocks_nothing(
    server, kind_of_lock, use, options, interrupt
):
    lock = kind_of_lock(server.client(redis), "k", lease=600, **options)
    for lines in itertools.count(1):
        use(lock)
        interrupter = Interrupter(lines, interrupt)
        try:
            sys.settrace(interrupter)
            use(lock)
        except interrupt:
            pass
        else:
            assert interrupter.place is None, "it was swallowed"
        finally:
            sys.settrace(None)
        if interrupter.place is None:
            break
        print(interrupter.place)
        until(lambda: server.admin.dbsize() == 0)
        with pytest.raises(holdfast.LockError, match="not held"):
            lock.release()
    assert lines > 200
