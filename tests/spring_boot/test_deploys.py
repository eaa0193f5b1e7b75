"""The three deploys, there and back, with old and new instances side by side."""

from instances import PREFIX, now, overlaps

from harness.servers import HOST, until

KINDS = ["plain", "fair", "fenced", "write", "read", "multi", "permit", "registry"]


def run_side_by_side(*instances):
    """Wait until each has held every kind of lock ten times, and has tried the job."""
    tries = {it: it.await_start().answered_tries() for it in instances}
    began = now()
    for instance in instances:
        for kind in KINDS:
            until(lambda it=instance, kind=kind: sum(h[0] > began for h in it.holds(kind)) >= 10)
        until(lambda it=instance: it.answered_tries() > tries[it] + 1)


def conflicts(instances):
    """Count the overlaps of each kind of lock."""

    def holds(kind):
        return [hold for instance in instances for hold in instance.holds(kind)]

    def spans(start, end):
        return [span for instance in instances for span in instance.spans(start, end)]

    found = {kind: len(overlaps(holds(kind))) for kind in KINDS}
    writes = holds("write")
    found["read"] = sum(r[0] < w[1] and w[0] < r[1] for r in holds("read") for w in writes)
    # The job's lock lasts two seconds from its grant, which comes a little before the run.
    found["job"] = len(overlaps((at, at + 1000) for at, _ in spans("reporting", "reported")))
    return found


def test_no_two_instances_hold_a_lock_at_once(server, launch, jar, jar_without_holdfast):
    redis = {"spring.data.redis.host": HOST, "spring.data.redis.port": server.port}
    instances = [launch(jar_without_holdfast, redis)]
    leader_keys = []
    for take in None, "new", "both", "old":
        outgoing = instances[-1]
        instances.append(launch(jar, redis | ({"holdfast.take": take} if take else {})))
        run_side_by_side(outgoing, instances[-1])
        assert (len(outgoing.times("leading")), instances[-1].times("leading")) == (1, [])
        outgoing.stop()
        until(lambda: instances[-1].times("leading"))
        leader_keys.append(sorted(server.call("KEYS", "*jobs:leader")))

    old, new = "jobs:leader", f"{PREFIX}jobs:leader"
    assert leader_keys == [[old, new], [new], [old, new], [old]]
    assert set(conflicts(instances).values()) == {0}
    tokens = [hold[2] for hold in sorted(h for it in instances for h in it.holds("fenced"))]
    assert tokens == sorted(set(tokens))
    print("holds:", {kind: sum(len(it.holds(kind)) for it in instances) for kind in KINDS})

    # The same check must find what skipping the middle deploy does.
    skipping = [instances[-1], launch(jar, redis | {"holdfast.take": "new"})]
    run_side_by_side(*skipping)
    until(lambda: all(conflicts(skipping).values()))
    assert skipping[1].times("leading")
