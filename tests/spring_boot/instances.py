"""Instances of examples/spring-boot, and what they print."""

import re
import time
from itertools import pairwise
from subprocess import STDOUT, Popen

from harness.servers import HOST, PATIENCE, Server, until

PREFIX = "lock:holdfast:"


def now():
    return time.time() * 1000


class Instance:
    def __init__(self, jar, settings, log):
        self.log = log
        command = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", jar]
        settings = settings | {"logging.level.net.javacrumbs.shedlock": "debug"}
        command += [f"--{name}={value}" for name, value in settings.items()]
        with log.open("w") as output:
            self.process = Popen(command, stdout=output, stderr=STDOUT)

    def times(self, event):
        return [int(at) for at in re.findall(rf"^{event} at (\d+)\n", self.log.read_text(), re.M)]

    def holds(self, kind):
        """Each is when the work began, when it ended, and its token."""
        found = re.findall(
            rf"^{kind} from (\d+) to (\d+) token (\d+)\n", self.log.read_text(), re.M
        )
        return [tuple(map(int, hold)) for hold in found]

    def spans(self, start, end):
        """One that has not ended lasts until now."""
        starts = self.times(start)
        return list(zip(starts, [*self.times(end), now()], strict=False))

    def refusals(self):
        return self.log.read_text().count("It's locked.")

    def answered_tries(self):
        return len(self.times("reporting")) + self.refusals()

    def await_start(self):
        def has_started():
            assert self.process.poll() is None, self.log.read_text()
            return "Started Application" in self.log.read_text()

        until(has_started)
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)


def overlaps(spans):
    return [(a, b) for a, b in pairwise(sorted(spans)) if b[0] < a[1]]


class Group:
    """A primary, two replicas and their Sentinels."""

    def __init__(self, testbed):
        self.testbed = testbed
        self.started = testbed.sentinel(replicas=2)
        self.service = self.started["service"]
        self.sentinel = Server(testbed, self.started["sentinels"][0])
        nodes = ",".join(f"{HOST}:{port}" for port in self.started["sentinels"])
        self.settings = {
            "spring.data.redis.sentinel.master": self.service,
            "spring.data.redis.sentinel.nodes": nodes,
            "holdfast.take": "new",
        }

    def primary(self):
        return Server(self.testbed, self.testbed.primary(id=self.started["id"], key="")["port"])

    def replicas(self):
        ports = set(self.started["ports"]) - {self.primary().port}
        return [Server(self.testbed, port) for port in ports]
