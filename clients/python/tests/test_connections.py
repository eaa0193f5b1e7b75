"""A lock connects only where the application's own client would."""

import asyncio
import ssl
import subprocess
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import pytest
import redis

import holdfast
from harness.servers import HOST, Cluster, Sentinel


class RefusedError(Exception):
    """The application's own check has failed."""


class Check:
    """It passes or fails, on the application's connections and on the lock's alike."""

    def __init__(self):
        self.passes = False

    def __call__(self):
        if not self.passes:
            raise RefusedError("not this server")

    def before(self, base, method):
        def checked(it, *arguments, **options):
            self()
            return getattr(base, method)(it, *arguments, **options)

        return type("Strict", (base,), {method: checked})

    def connect_function(self, asynchronous):
        def connect(connection):
            self()
            return connection.on_connect()

        async def awaited(connection):
            await connect(connection)

        return awaited if asynchronous else connect

    def get_credentials(self):
        self()
        return "default", "any"

    async def get_credentials_async(self):
        return self.get_credentials()


@pytest.fixture
def assert_followed(actor):
    def assert_followed(make_client):
        check = Check()
        check.passes = True
        home = actor(SimpleNamespace(client=partial(make_client, check)))
        lock = home.lock("{a}k", wait=0, retry_for=0)
        check.passes = False
        with pytest.raises(Exception, match="not this server"):
            lock.acquire()
        check.passes = True
        with lock:
            assert lock.owned()

    return assert_followed


def with_connect_function(check, library):
    name = f"{library.__name__.partition('.')[0]}_connect_func"
    return {name: check.connect_function("asyncio" in library.__name__)}


def sentinel_module(library):
    return import_module(f"{library.__name__}.sentinel")


@pytest.fixture
def tls(start, tmp_path):
    """A TLS port's configuration, with a certificate for 127.0.0.1 that is its own authority."""
    certificate, key, port = tmp_path / "crt", tmp_path / "key", start.testbed.port()["port"]
    command = "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=node"
    files = ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    config = f"tls-port {port}\ntls-auth-clients no\ntls-cert-file {certificate}\n"
    return SimpleNamespace(port=port, ca=str(certificate), config=f"{config}tls-key-file {key}")


def test_on_one_server(server, assert_followed):
    def pooled(library, pool=None, **settings):
        pool = (pool or library.ConnectionPool)(host=HOST, port=server.port, **settings)
        return library.Redis(connection_pool=pool)

    for make_client in [
        lambda check, it: pooled(it, connection_class=check.before(it.Connection, "_connect")),
        lambda check, it: pooled(it, check.before(it.ConnectionPool, "make_connection")),
        lambda check, it: pooled(it, check.before(it.BlockingConnectionPool, "make_connection")),
        lambda check, it: pooled(it, credential_provider=check),
        lambda check, it: pooled(it, **with_connect_function(check, it)),
    ]:
        assert_followed(make_client)


def test_under_sentinel(start, tls, assert_followed):
    group = Sentinel(start, replicas=0, config=tls.config)

    def managed(check, library, method):
        strict = check.before(sentinel_module(library).SentinelManagedConnection, method)
        return group.client(library, connection_class=strict)

    def pinned(check, library):
        class ToTlsPort(library.Sentinel):
            def discover_master(self, _):
                found = HOST, tls.port
                return asyncio.sleep(0, found) if "asyncio" in library.__name__ else found

        strict = check.before(sentinel_module(library).SentinelManagedSSLConnection, "_connect")
        sentinels = ToTlsPort(group.addresses, connection_class=strict, ssl_ca_certs=tls.ca)
        return sentinels.master_for(group.service)

    def judged(check, library):
        strict = check.before(library.Sentinel, "check_master_state")
        return strict(group.addresses).master_for(group.service)

    for make_client in [
        *(partial(managed, method=it) for it in ("connect", "connect_to", "_connect")),
        pinned,
        judged,
        lambda check, it: group.client(it, credential_provider=check),
        lambda check, it: group.client(it, **with_connect_function(check, it)),
        lambda check, it: group.client(it, sentinel_kwargs={"credential_provider": check}),
    ]:
        assert_followed(make_client)


def test_in_a_cluster(start, kind, assert_followed):
    cluster = Cluster(start)
    seed = cluster.nodes()[0]

    def remapped(check, library):
        return cluster.client(library, address_remap=lambda address: check() or address)

    def subclassed(check, library):
        kind_of_client = getattr(library, "RedisCluster", None) or library.ValkeyCluster
        strict = check.before(library.Connection, "_connect")
        return kind_of_client.from_url(seed.url, connection_class=strict)

    assert_followed(remapped)
    assert_followed(lambda check, it: cluster.client(it, credential_provider=check))
    # The asyncio client takes neither.
    if kind == "threads":
        assert_followed(subclassed)
        assert_followed(lambda check, it: cluster.client(it, **with_connect_function(check, it)))


def test_tls_settings_hold_and_a_url_checks_the_host_name(start, tls, actor):
    home = actor(start(tls.config, "tls-protocols TLSv1.2"))

    def acquire(host, query="", **settings):
        url = f"rediss://{host}:{tls.port}?{query}"
        home.client = home.package.from_url(url, **settings)
        with home.lock("k", wait=0, retry_for=0):
            pass

    acquire(HOST, f"ssl_ca_certs={tls.ca}&ssl_cert_reqs=CERT_REQUIRED")
    acquire("localhost", "ssl_cert_reqs=none")
    for host, settings, cause in [
        (HOST, {}, "self-signed"),
        ("localhost", {"ssl_ca_certs": tls.ca}, "Hostname mismatch"),
        (HOST, {"ssl_ca_certs": tls.ca, "ssl_min_version": ssl.TLSVersion.TLSv1_3}, "connecting"),
    ]:
        with pytest.raises(redis.ConnectionError, match=cause):
            acquire(host, **settings)


def test_settings_fill_in_what_a_url_leaves_out():
    def settings_of(url, **settings):
        return holdfast.from_url(url, **settings).connection_pool.connection_kwargs

    for url, address in [
        ("redis://", ("there", 7000)),
        ("redis://here", ("here", 7000)),
        ("redis://here:6379", ("here", 6379)),
    ]:
        found = settings_of(url, host="there", port=7000)
        assert (found["host"], found["port"]) == address
    assert settings_of("sentinel://here#locks", ssl=True)["ssl_check_hostname"]


def test_the_client_of_a_sentinel_url_serves_the_application_and_shows_no_password(start, actor):
    group = Sentinel(start, replicas=0, config="user app on >hunter2 ~* +@all")
    host, port = group.addresses[0]
    redis.Redis(host, port).execute_command("ACL SETUSER app on >hunter2 +@all")
    redis.Redis(host, port).execute_command("ACL SETUSER default >other")
    home = actor(group.nodes()[0])
    url = f"redis-sentinel://app:hunter2@{host}:{port}?decode_responses=true#{group.service}"
    client = home.client = home.package.from_url(url)
    assert home.run(client.acl_whoami) == "app"
    with home.lock("k"):
        pool = client.connection_pool
        assert "hunter2" not in repr(
            [client, pool.connection_kwargs, pool.sentinel_manager.sentinels]
        )
