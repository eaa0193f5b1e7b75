"""The shell recipe on a server with replicas."""

from harness.servers import PATIENCE, Group, until

SHELL = ["shell/with-lock.sh", "k", "sh", "-c", "echo ran; read -r _ || true"]


def test_nothing_runs_without_a_majority(start, launch):
    group = Group(start, nodes=2)
    group.pause_replicas()
    until(lambda: group.primary.stat("can_grant") == 0)
    run = launch(*SHELL, REDIS_URL=group.primary.url, WAIT_SECONDS="0")
    output, errors = run.communicate()
    assert (output, run.returncode > 0, "NOQUORUM" in errors) == ("", True, True), errors
    assert group.primary.admin.dbsize() == 0


def test_an_unconfirmed_release_reaches_the_next_primary(start, launch, proxy):
    primary = start()
    address, link = proxy(primary), proxy(primary)
    replica = start(f"replicaof 127.0.0.1 {link.port}")
    until(lambda: primary.stat("members") == 2 and primary.stat("group_settled"))
    run = launch(*SHELL, REDIS_URL=address.url)
    assert run.stdout.readline() == "ran\n"
    until(lambda: replica.admin.exists("k"))

    link.inject("stall")
    run.stdin.close()
    until(lambda: primary.stat("unconfirmed_errors") > 0)
    replica.call("REPLICAOF", "NO", "ONE")
    # The old primary stays up, so the recipe has to leave its connection.
    address.inject("forward_to", upstream=replica.port)
    assert (run.wait(PATIENCE), run.stderr.read()) == (0, "")
    assert (replica.stat("releases"), replica.admin.dbsize()) == (1, 0)
