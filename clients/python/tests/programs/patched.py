"""Usage: patched.py URL gevent|eventlet first|imported|used

Patches the standard library at that point, and has one greenlet hold a lock for longer than its
lease while another tries to get in.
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
lock = holdfast.Lock(holdfast.from_url(url), "k", lease=3)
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


green = import_module(library)
result = "get" if library == "gevent" else "wait"
getattr(green.spawn(hold), result)()
