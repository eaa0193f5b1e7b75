"""Usage: fenced_sqlite.py DATABASE NAME [LEASE-SECONDS], with the server in REDIS_URL.

Appends a line of standard input to a document, by read, change and write under a lock.
A holder that was paused past its lease cannot know it, so the database refuses its write.
"""

import os
import sqlite3
import sys
from contextlib import closing

import holdfast

SCHEMA = """
CREATE TABLE IF NOT EXISTS documents (
    name TEXT PRIMARY KEY, body TEXT NOT NULL DEFAULT '', token INTEGER NOT NULL
)
"""


class StaleTokenError(Exception):
    """A later holder has been at the document."""


def read(database: sqlite3.Connection, name: str, token: int) -> str:
    """Reading raises the fence too, or an old holder could write between our read and write."""
    with database:
        row = database.execute(
            "INSERT INTO documents (name, token) VALUES (:name, :token)"
            " ON CONFLICT (name) DO UPDATE SET token = :token WHERE token <= :token"
            " RETURNING body",
            {"name": name, "token": token},
        ).fetchone()
    if row is None:
        raise StaleTokenError(f"read refused: token {token} is stale")
    return str(row[0])


def write(database: sqlite3.Connection, name: str, token: int, body: str) -> None:
    """The check and the write are one statement, so no pause can come between them."""
    with database:
        changed = database.execute(
            "UPDATE documents SET body = ? WHERE name = ? AND token = ?", (body, name, token)
        ).rowcount
    if changed == 0:
        raise StaleTokenError(f"write refused: token {token} is stale")


def main(path: str, name: str, lease: str = "60") -> None:
    client = holdfast.from_url(os.environ.get("REDIS_URL", "redis://127.0.0.1:6379"))
    lock = holdfast.Lock(client, f"document:{name}", lease=float(lease))
    with closing(sqlite3.connect(path)) as database, lock:
        database.execute(SCHEMA)
        body = read(database, name, lock.token)
        print(f"token {lock.token}; type a line to append", flush=True)
        write(database, name, lock.token, body + sys.stdin.readline())


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (StaleTokenError, holdfast.LockError) as error:
        sys.exit(str(error))
