"""Three instances on Sentinel lose their primary, and then their leader."""

from itertools import pairwise

from instances import PREFIX, now

from harness.servers import until

LEADER = f"{PREFIX}jobs:leader"
LEASE_MS = 15_000
PERIOD_MS = 3000
AT_LEAST_MS = 2000


def test_three_instances_share_a_job_and_keep_a_leader_through_a_failover(group, launch, jar):
    instances = [launch(jar, group.settings) for _ in range(3)]
    primary = group.primary

    def times(event, since=0):
        return sorted(at for instance in instances for at in instance.times(event) if at > since)

    def assert_the_job_runs_once_a_period():
        began = now()
        settled = until(lambda: times("reporting", began))[0]
        tries = {it: it.answered_tries() for it in instances if it.process.poll() is None}
        until(lambda: all(it.answered_tries() >= before + 3 for it, before in tries.items()))
        until(lambda: len(times("reporting", settled)) >= 3)
        periods = [at // PERIOD_MS for at in times("reporting", settled)]
        assert {later - earlier for earlier, later in pairwise(periods)} == {1}

    for instance in instances:
        instance.await_start()
    (leader,) = until(lambda: [instance for instance in instances if instance.times("leading")])
    assert_the_job_runs_once_a_period()

    old = primary()
    term = old.holder(LEADER)["token"]
    old.kill()
    killed = now()
    until(lambda: primary().port != old.port)
    # By then the leader can hold the lock only by having renewed it on the new primary.
    until(lambda: times("reporting", killed + LEASE_MS))
    assert_the_job_runs_once_a_period()
    assert primary().holder(LEADER)["token"] == term
    assert (times("leading"), times("following")) == (leader.times("leading"), [])

    leader.process.kill()
    leader.process.wait()
    died = now()
    until(lambda: len(times("leading")) == 2)
    assert times("leading")[1] > died
    assert primary().holder(LEADER)["token"] > term
    assert_the_job_runs_once_a_period()
    assert (len(times("leading")), times("following")) == (2, [])
    # A run's time is taken a little after its grant, from which the minimum counts.
    assert min(b - a for a, b in pairwise(times("reporting"))) > AT_LEAST_MS / 2
