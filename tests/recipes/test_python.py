import sqlite3
import sys
from contextlib import closing
from signal import SIGCONT, SIGSTOP


def term_of(candidate):
    return int(candidate.stdout.readline().removeprefix("leading in term "))


def test_candidates_lead_one_at_a_time_in_rising_terms(server, launch):
    a = launch(sys.executable, "python/leader_election.py", "leader", "a", 9)
    first_term = term_of(a)
    b = launch(sys.executable, "python/leader_election.py", "leader", "b", 9)
    server.await_waiters("leader", 1)
    assert server.holder("leader")["owner"].startswith("a@")

    server.call("LOCK.BREAK", "leader", "TOKEN", first_term)
    second_term = term_of(b)
    assert a.stdout.readline() == "deposed\n"
    server.await_waiters("leader", 1)

    b.kill()
    assert first_term < second_term < term_of(a)


def test_sqlite_refuses_a_holder_that_was_paused_past_its_lease(launch, tmp_path):
    command = [sys.executable, "python/fenced_sqlite.py", tmp_path / "db", "notes"]
    paused = launch(*command, 2)
    paused.stdout.readline()
    paused.send_signal(SIGSTOP)

    successor = launch(*command)
    successor.stdout.readline()
    paused.send_signal(SIGCONT)
    assert "write refused" in paused.communicate("stale\n")[1]
    successor.communicate("fresh\n")
    launch(*command).communicate("later\n")

    assert (paused.returncode, successor.returncode) == (1, 0)
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        assert database.execute("SELECT body FROM documents").fetchall() == [("fresh\nlater\n",)]
