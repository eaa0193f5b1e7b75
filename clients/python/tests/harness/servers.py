"""The testbed's servers: alone, with replicas, under Sentinel, or as a cluster."""

import time

import redis

HOST = "127.0.0.1"
PATIENCE = 60


def until(condition):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {PATIENCE} s"
        time.sleep(0.01)
    return value


def _fields(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))


class Endpoint:
    def __init__(self, port):
        self.port = port
        self.url = f"redis://{HOST}:{port}"

    def client(self, library, **settings):
        """`library` is `redis` or `valkey`, or the `asyncio` package of either."""
        return library.Redis(host=HOST, port=self.port, **settings)


class Server(Endpoint):
    def __init__(self, testbed, port):
        super().__init__(port)
        self.testbed = testbed
        self.admin = self.client(redis, protocol=2, decode_responses=True, socket_timeout=PATIENCE)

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

    def calls(self, command):
        return self.admin.info("commandstats").get(f"cmdstat_lock.{command}", {}).get("calls", 0)

    def pause(self):
        self.testbed.pause(port=self.port)

    def resume(self):
        self.testbed.resume(port=self.port)

    def kill(self):
        self.testbed.kill(port=self.port)

    def restart(self):
        self.testbed.restart(port=self.port)


class Launcher:
    """Starts a server with these lines in its configuration."""

    def __init__(self, testbed):
        self.testbed = testbed

    def __call__(self, *config, module=True):
        started = self.testbed.server(config="\n".join(config), without_module=not module)
        return Server(self.testbed, started["port"])


class Group:
    """A primary and its replicas, with nothing that would fail over."""

    def __init__(self, start, nodes=3):
        ports = start.testbed.group(nodes=nodes)["ports"]
        self.primary, *self.replicas = (Server(start.testbed, port) for port in ports)

    def pause_replicas(self):
        for replica in self.replicas:
            replica.pause()


class _Managed:
    def __init__(self, testbed, started):
        self._testbed = testbed
        self._started = started
        self._id = started["id"]

    def nodes(self):
        return [Server(self._testbed, port) for port in self._started["ports"]]

    def primary_of(self, key):
        return Server(self._testbed, self._testbed.primary(id=self._id, key=key)["port"])

    def fail_over(self, key):
        self._testbed.fail_over(id=self._id, key=key)


class Sentinel(_Managed):
    def __init__(self, start, replicas=1, config=""):
        super().__init__(start.testbed, start.testbed.sentinel(replicas=replicas, config=config))
        self.addresses = [(HOST, port) for port in self._started["sentinels"]]
        self.service = self._started["service"]

    def client(self, library, **settings):
        return library.Sentinel(self.addresses, **settings).master_for(self.service)


class Cluster(_Managed):
    """Two primaries that halve the slots."""

    def __init__(self, start, replicas=0):
        super().__init__(start.testbed, start.testbed.cluster(primaries=2, replicas=replicas))

    def client(self, library, **settings):
        return self.client_at(self._started["ports"][0], library, **settings)

    @staticmethod
    def client_at(port, library, **settings):
        kind = getattr(library, "RedisCluster", None) or library.ValkeyCluster
        return kind(host=HOST, port=port, **settings)

    def begin_move(self, key, target):
        """Send `key` ahead, and leave its slot migrating."""
        self._testbed.begin_move(id=self._id, key=key, port=target.port)

    def finish_move(self, key, target):
        self._testbed.finish_move(id=self._id, key=key, port=target.port)
