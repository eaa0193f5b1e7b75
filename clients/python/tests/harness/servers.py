"""Real servers on loopback: alone, with a replica, under Sentinel, or as a cluster."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import redis

ROOT = Path(__file__).resolve().parents[4]
BINARY = os.environ.get("HOLDFAST_SERVER", "redis-server")
MODULE = Path(os.environ.get("HOLDFAST_MODULE", ROOT / "target/release/libholdfast.so")).resolve()
HOST = "127.0.0.1"
PATIENCE = 60


def until(condition):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {PATIENCE} s"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _fields(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))


class Server:
    def __init__(self, *config, module=True, password=None, sentinel=False, cluster=False):
        self._directory = tempfile.TemporaryDirectory(prefix="holdfast-")
        directory = Path(self._directory.name)
        lines = [f"bind {HOST}", *config]
        lines += [] if sentinel else ['save ""', "repl-diskless-sync-delay 0"]
        lines += [f'loadmodule "{MODULE}"'] if module and not sentinel else []
        lines += [f"requirepass {password}"] if password else []
        # Another process can take a free port before the server does.
        for _ in range(5):
            self.port, self.bus_port = free_port(), free_port()
            ports = [f"port {self.port}"]
            ports += ["cluster-enabled yes", f"cluster-port {self.bus_port}"] if cluster else []
            (directory / "conf").write_text("\n".join([*lines, *ports, "logfile log", ""]))
            command = [BINARY, "./conf", *(["--sentinel"] if sentinel else [])]
            self.process = subprocess.Popen(command, cwd=directory)
            self.url = f"redis://{HOST}:{self.port}"
            self.admin = redis.Redis.from_url(
                self.url,
                password=password,
                protocol=2,
                decode_responses=True,
                socket_timeout=PATIENCE,
            )
            until(lambda: self.process.poll() is not None or self._is_ready(directory / "log"))
            if self.process.poll() is None:
                return
        raise RuntimeError(f"{BINARY} did not start:\n{(directory / 'log').read_text()}")

    @staticmethod
    def _is_ready(log):
        text = log.read_text() if log.exists() else ""
        return "Ready to accept connections" in text or "+monitor master" in text

    def call(self, *words):
        return self.admin.execute_command(*words)

    def info(self, key):
        info = _fields(self.call("LOCK.INFO", key))
        return info | {name: list(map(_fields, info[name])) for name in ("holders", "waiters")}

    def holder(self, key):
        (holder,) = self.info(key)["holders"]
        return holder

    def await_waiters(self, key, count):
        until(lambda: self.info(key)["waiter-count"] == count)

    def stat(self, name):
        return self.admin.info("lock")[f"lock_{name}"]

    def await_replica(self, replica):
        """Wait until it has loaded the data and acknowledges writes."""
        until(lambda: replica.admin.info("replication").get("master_link_status") == "up")

        def acknowledged():
            self.admin.publish("sync", "")
            return self.admin.wait(1, 100)

        until(acknowledged)

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.admin.close()
        with self._directory as directory:
            log = (Path(directory) / "log").read_text(errors="replace")
        assert "BUG REPORT" not in log, f"the server crashed:\n{log}"
        assert "panicked" not in log, f"the module panicked:\n{log}"

    def client(self, library, **settings):
        """`library` is `redis` or `redis.asyncio`."""
        return library.Redis(host=HOST, port=self.port, **settings)

    def primary_of(self, key):
        return self


class Replicated:
    def __init__(self, start):
        self.primary = start()
        self.replica = start(f"replicaof {HOST} {self.primary.port}")
        self.primary.await_replica(self.replica)


class Majority:
    """A primary and two replicas in majority mode."""

    LEASE = 8

    def __init__(self, start):
        settings = ["lock.quorum-nodes 3", "lock.max-lease-ms 8000", "lock.grace-ms 8500"]
        self.primary = start(*settings)
        follow = f"replicaof {HOST} {self.primary.port}"
        self.replicas = [start(*settings, follow) for _ in range(2)]
        until(lambda: self.primary.stat("quorum_links_counted") == 2)

    def pause_replicas(self):
        for replica in self.replicas:
            replica.pause()


class Sentinel(Replicated):
    def __init__(self, start):
        super().__init__(start)
        self.sentinel = start(
            f"sentinel monitor locks {HOST} {self.primary.port} 1",
            "sentinel down-after-milliseconds locks 20000",
            sentinel=True,
        )

    def client(self, library, **settings):
        return library.Sentinel([(HOST, self.sentinel.port)], **settings).master_for("locks")

    def primary_of(self, key):
        return self.primary

    def fail_over(self, key):
        """Kill the primary and have Sentinel promote the replica."""

        def replica_is_known():
            replicas = self.sentinel.admin.sentinel_slaves("locks")
            return replicas and replicas[0]["master-link-status"] == "ok"

        until(replica_is_known)
        self.primary.await_replica(self.replica)
        self.primary.kill()
        self.sentinel.admin.sentinel_failover("locks")
        lookup = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "locks")
        until(lambda: self.sentinel.call(*lookup) == [HOST, str(self.replica.port)])
        self.primary = self.replica


class Cluster:
    """Two primaries that halve the slots, and a third node that has none."""

    def __init__(self, start):
        self.nodes = [start("cluster-node-timeout 20000", cluster=True) for _ in range(3)]
        self.spare = self.nodes[2]
        self._moved = {}
        for epoch, node in enumerate(self.nodes, 1):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        self.nodes[0].call("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
        self.nodes[1].call("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node.call("CLUSTER", "MEET", HOST, other.port, other.bus_port)
        for node in self.nodes:
            until(lambda node=node: self._has_joined(node))

    @staticmethod
    def _has_joined(node):
        known = node.call("CLUSTER", "NODES")
        state = node.call("CLUSTER", "INFO")
        return "cluster_state:ok" in state and known.count("master") == 3

    def client(self, library, **settings):
        return library.RedisCluster(host=HOST, port=self.nodes[0].port, **settings)

    def _slot(self, key):
        return self.spare.call("CLUSTER", "KEYSLOT", key)

    def primary_of(self, key):
        slot = self._slot(key)
        return self._moved.get(slot, self.nodes[slot // 8192])

    def fail_over(self, key):
        """Make the spare node a replica of the key's primary, kill that, and take over."""
        primary = self.primary_of(key)
        self.spare.call("CLUSTER", "REPLICATE", primary.call("CLUSTER", "MYID"))
        primary.await_replica(self.spare)
        primary.kill()
        self.spare.call("CLUSTER", "FAILOVER", "TAKEOVER")
        self._moved[self._slot(key)] = self.spare

    def begin_move(self, key):
        """Move `key` to the spare node, and leave its slot migrating."""
        source, slot = self.primary_of(key), self._slot(key)
        self.spare.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", self.spare.call("CLUSTER", "MYID"))
        source.call("MIGRATE", HOST, self.spare.port, key, 0, PATIENCE * 1000)

    def finish_move(self, key):
        slot, target = self._slot(key), self.spare.call("CLUSTER", "MYID")
        for node in reversed(self.nodes):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target)
        self._moved[slot] = self.spare
