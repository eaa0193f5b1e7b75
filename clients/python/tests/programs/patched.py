"""Usage: patched.py URL gevent|eventlet first|imported|used

Patches the standard library at that point, and has one greenlet hold a lock for longer than its
lease while another tries to get in. Then the library's own timeout ends a wait.
"""

import sys
import time
from importlib import import_module

url, library, when = sys.argv[1:]


def patch():
    if library == "gevent":
        import_module("gevent.monkey").patch_all()
    else:
        import_module("eventlet").monkey_patch()


if when == "first":
    patch()
holdfast = import_module("holdfast")
client = holdfast.from_url(url)
lock = holdfast.Lock(client, "k", lease=3)
if when == "used":
    with lock:
        pass
if when != "first":
    patch()


def hold():
    with lock:
        time.sleep(4)
        print("rival got in:", getattr(green.spawn(lock.acquire, False), result)())
        print("still held:", lock.owned())
        try:
            with green.Timeout(0.1, TimeoutError("timed out")):
                holdfast.Mutex(client, "k").acquire(timeout=1)
        except TimeoutError as error:
            print(error)


green = import_module(library)
result = "get" if library == "gevent" else "wait"
getattr(green.spawn(hold), result)()
