"""A ShedLock job with lockAtMostFor=10m is running while each fault happens."""

import time

from instances import PREFIX, overlaps

from harness.servers import until

STALL_SECONDS = 16
SETTINGS = {
    "report.takes": "24s",
    # The scheduler then ends its jobs only when it is destroyed, after the Redis client.
    "spring.task.scheduling.shutdown.await-termination": "true",
    "spring.task.scheduling.shutdown.await-termination-period": "60s",
}


def fail_over(group, _):
    old = group.primary().port
    group.sentinel.call("SENTINEL", "FAILOVER", group.service)
    until(lambda: group.primary().port != old)


def restart_the_primary(group, _):
    group.primary().restart()


def stall_both_replicas(group, _):
    replicas = group.replicas()
    for replica in replicas:
        replica.pause()
    time.sleep(STALL_SECONDS)
    for replica in replicas:
        replica.resume()


def shut_down_gracefully(_, runner):
    runner.process.terminate()


def test_the_job_never_runs_twice(group, launch, jar):
    instances = [launch(jar, group.settings | SETTINGS) for _ in range(2)]
    for instance in instances:
        instance.await_start()

    def runs():
        return sorted(span for it in instances for span in it.spans("reporting", "reported"))

    # The first may be half over.
    until(lambda: len(runs()) == 2)
    for fault in fail_over, restart_the_primary, stall_both_replicas, shut_down_gracefully:
        runner, rival = sorted(instances, key=lambda it: it.times("reporting")[-1:], reverse=True)
        assert group.primary().holder(f"{PREFIX}job-lock:default:report")["ttl-ms"] > 500_000
        count, done = len(runs()), len(runner.times("reported"))
        fault(group, runner)
        refusals = rival.refusals()
        until(lambda it=rival, before=refusals: it.refusals() > before)
        assert len(runner.times("reported")) == done, "the job ended before the fault did"
        # The lock was freed as the job ended, or this would take ten minutes.
        until(lambda count=count: len(runs()) > count)
        assert len(runner.times("reported")) == done + 1
        assert overlaps(runs()) == [], fault.__name__
