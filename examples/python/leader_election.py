"""Usage: leader_election.py KEY NAME [LEASE-SECONDS], with the server in REDIS_URL.

Run it on several hosts. One leads, and the others queue to take over in turn.
"""

import os
import socket
import sys
import threading
import time
import uuid

import redis

import holdfast


def lead(term: int, deposed: threading.Event) -> None:
    """Do the leader's work until `deposed` is set. Stamp each write with `term`."""
    print(f"leading in term {term}", flush=True)
    deposed.wait()
    print("deposed", flush=True)


def serve_one_term(client: redis.Redis, key: str, name: str, lease: float) -> None:
    deposed = threading.Event()
    election = holdfast.Lock(
        client,
        key,
        # LOCK.INFO then tells anybody who leads. The UUID keeps each candidacy distinct.
        owner=f"{name}@{socket.gethostname()}/{uuid.uuid4()}",
        lease=lease,
        wait=None,
        # A leader that dies is replaced after the linger, not after the lease. A live one outlasts
        # an outage of half the linger, which must be enough for a failover.
        ephemeral=True,
        linger=lease / 3,
        on_lost=lambda _: deposed.set(),
    )
    with election:
        lead(election.token, deposed)


def main(key: str, name: str, lease: str = "30") -> None:
    client = holdfast.from_url(os.environ.get("REDIS_URL", "redis://127.0.0.1:6379"))
    while True:
        try:
            serve_one_term(client, key, name, float(lease))
        except (holdfast.LockLostError, redis.ConnectionError, redis.TimeoutError) as error:
            print(error, file=sys.stderr)
            time.sleep(1)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
