"""examples/spring-boot, built elsewhere from the packaged jars, on Sentinel."""

import os
import re
import shutil
import time
from itertools import pairwise
from pathlib import Path
from subprocess import STDOUT, Popen, run

import pytest

from harness.servers import HOST, Server, until

ROOT = Path(__file__).resolve().parents[2]
LEASE_MS = 15_000
PERIOD_MS = 3000
AT_LEAST_MS = 2000


def now():
    return time.time() * 1000


class Instance:
    def __init__(self, command, log):
        self.log = log
        with log.open("w") as output:
            self.process = Popen(command, stdout=output, stderr=STDOUT)

    def times(self, event):
        return [int(at) for at in re.findall(rf"^{event} at (\d+)\n", self.log.read_text(), re.M)]

    def answered_tries(self):
        return len(self.times("reporting")) + self.log.read_text().count("It's locked.")

    def has_started(self):
        assert self.process.poll() is None, self.log.read_text()
        return "Started Application" in self.log.read_text()


@pytest.fixture
def jar(tmp_path):
    project = tmp_path / "jobs"
    shutil.copytree(ROOT / "examples/spring-boot", project, ignore=shutil.ignore_patterns("target"))
    # Maven would prefer the jars that it kept from an earlier run.
    cache = Path(os.environ["MAVEN_CACHE"])
    shutil.rmtree(cache / "io/holdfast", ignore_errors=True)
    packages = (ROOT / "dist/maven").as_uri()
    settings = [f"-Dmaven.repo.local={cache}", f"-Dholdfast.repository={packages}"]
    run(["mvn", "-B", "-q", *settings, "package"], cwd=project, check=True)
    return project / "target/jobs.jar"


@pytest.fixture
def group(start):
    # The default lease shrinks to this limit, so that the test can outlast it.
    return start.testbed.sentinel(replicas=2, config=f"lock.max-lease-ms {LEASE_MS}")


@pytest.fixture
def instances(jar, group, tmp_path):
    sentinels = ",".join(f"{HOST}:{port}" for port in group["sentinels"])
    command = [
        *["java", "-XX:TieredStopAtLevel=1", "-jar", jar],
        "--logging.level.net.javacrumbs.shedlock=debug",
        f"--spring.data.redis.sentinel.master={group['service']}",
        f"--spring.data.redis.sentinel.nodes={sentinels}",
    ]
    started = [Instance(command, tmp_path / f"{number}.log") for number in range(3)]
    yield started
    for instance in started:
        with instance.process:
            instance.process.kill()


def test_three_instances_share_a_job_and_keep_a_leader_through_a_failover(start, group, instances):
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

    def primary():
        return Server(start.testbed, start.testbed.primary(id=group["id"], key="")["port"])

    for instance in instances:
        until(instance.has_started)
    (leader,) = until(lambda: [instance for instance in instances if instance.times("leading")])
    assert_the_job_runs_once_a_period()

    old = primary()
    term = old.holder("jobs:leader")["token"]
    old.kill()
    killed = now()
    until(lambda: primary().port != old.port)
    # By then the leader can hold the lock only by having renewed it on the new primary.
    until(lambda: times("reporting", killed + LEASE_MS))
    assert_the_job_runs_once_a_period()
    assert primary().holder("jobs:leader")["token"] == term
    assert (times("leading"), times("following")) == (leader.times("leading"), [])

    leader.process.kill()
    leader.process.wait()
    died = now()
    until(lambda: len(times("leading")) == 2)
    assert times("leading")[1] > died
    assert primary().holder("jobs:leader")["token"] > term
    assert_the_job_runs_once_a_period()
    assert (len(times("leading")), times("following")) == (2, [])
    # A run's time is taken a little after its grant, from which the minimum counts.
    assert min(b - a for a, b in pairwise(times("reporting"))) > AT_LEAST_MS / 2
