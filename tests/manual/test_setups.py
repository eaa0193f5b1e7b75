"""The commands of docs/install.md and docs/upgrading.md, with users and TLS.

tests/packages/docker.bats has those for Docker.
"""

import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import redis
from machines import LIMIT_SECONDS, Machines
from pages import ROOT, Page

import holdfast

SETUPS, UPGRADING = Page("docs/install.md"), Page("docs/upgrading.md")
MAKE_SECRETS, START, DOCTOR = SETUPS.blocks_under("Three nodes with Sentinel")
(CREATE_CLUSTER,) = SETUPS.blocks_under("One server, or a Cluster")
DESCRIPTION, LOGIN = UPGRADING.blocks_under("Describe the group")
ADD_USERS, SHUT = UPGRADING.blocks_under("Close an open set-up")

# Shorter than any of the tests, so that a lock lasts only if it is renewed.
LEASE_MS = 15_000


@pytest.fixture
def machines(request, tmp_path):
    machines = Machines(tmp_path, getattr(request, "param", 3))
    yield machines
    machines.stop()
    print(machines.logs())


def changed(script, *replacements):
    for old, new in replacements:
        assert old in script
        script = script.replace(old, new)
    return script


def start_each(machines, script):
    for host in machines.hosts:
        machines.run(host, changed(script, ("ADDRESS=10.0.0.1", f"ADDRESS={host}")))


def await_clean_bill(machines, doctor):
    deadline = time.monotonic() + LIMIT_SECONDS
    while True:
        done = machines.attempt(machines.hosts[0], doctor)
        if done.returncode == 0 and {it.split()[2] for it in done.stdout.splitlines()[1:]} == {
            "ok"
        }:
            return
        assert time.monotonic() < deadline, done.stdout
        time.sleep(0.5)


def assert_closed(machines, ports, tls):
    for host, port in ((host, port) for host in machines.hosts for port in ports):
        for command in "PING", "INFO", "AUTH default anything":
            with pytest.raises(redis.AuthenticationError):
                machines.ask(host, port, command, None, tls)
        if tls:
            with pytest.raises((redis.ConnectionError, redis.InvalidResponse)):
                machines.ask(host, port, "PING", "app", tls=False)


def sentinels(machines, user, tls):
    access = machines.access(user, tls)
    addresses = [(host, machines.sentinel_port) for host in machines.hosts]
    return redis.Sentinel(addresses, sentinel_kwargs=access, **access)


def primary_of(machines, tls=True):
    return sentinels(machines, "app", tls).discover_master("locks")[0]


def described(machines, tls=True):
    """The description, with today's primary first."""
    primary = primary_of(machines, tls)
    hosts = sorted(machines.hosts, key=lambda it: it != primary)
    return DESCRIPTION + f"GROUP=({' '.join(f'{it}:6379' for it in hosts)})\n"


@contextmanager
def lock_kept(client, key):
    """Renews a lock while a rival asks for it. It uses bare commands, which every release has."""
    call, is_over = client.execute_command, threading.Event()
    token = call("LOCK.ACQUIRE", key, "holder", LEASE_MS)[0]

    def renew_and_contend():
        call("LOCK.RENEW", key, "holder", LEASE_MS, "TOKEN", token)
        assert call("LOCK.ACQUIRE", key, "rival", LEASE_MS) is None

    def keep():
        while not is_over.wait(0.25):
            with outage_allowed():
                renew_and_contend()

    with ThreadPoolExecutor(1) as pool:
        keeping = pool.submit(keep)
        try:
            yield
        finally:
            is_over.set()
        keeping.result()
    with suppress(redis.ConnectionError):
        client.ping()  # The last step may have closed its connection.
    renew_and_contend()
    assert call("LOCK.RELEASE", key, "holder") == 0
    assert call("LOCK.ACQUIRE", key, "rival", 1)[0] > token


@contextmanager
def outage_allowed():
    try:
        yield
    except (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError):
        pass
    except redis.ResponseError as error:
        if str(error).split()[0] not in ("NOQUORUM", "UNCONFIRMED", "UNBLOCKED", "TRYAGAIN"):
            raise


def test_sentinel_keeps_its_locks_through_a_failover_a_rollback_and_an_upgrade(machines):
    first, ports = machines.hosts[0], (machines.port, machines.sentinel_port)
    machines.run(first, MAKE_SECRETS)
    start_each(machines, START)
    await_clean_bill(machines, DOCTOR)
    assert_closed(machines, ports, tls=True)
    client = sentinels(machines, "app", tls=True).master_for("locks")

    def take_step(heading, module):
        machines.install(module)
        (step,) = UPGRADING.blocks_under(heading)
        machines.run(first, described(machines) + LOGIN + step)
        infos = [machines.ask(it, ports[0], "INFO lock", "oncall", True) for it in machines.hosts]
        return {"lock_node_id" in str(it) for it in infos}

    with lock_kept(client, "through-all"):
        with holdfast.Lock(client, "invoice:42", lease=LEASE_MS / 1000) as lock:
            machines.kill(first, "redis-server")
            with holdfast.Lock(client, "invoice:43", wait=60, retry_for=60) as later:
                assert later.token > lock.token
            assert primary_of(machines) != first
            machines.run(first, "systemctl start redis-server; systemctl restart redis-sentinel")
            await_clean_bill(machines, DOCTOR)

        today = machines.folder / "today.so"
        today.hardlink_to(machines.folder / "libholdfast.so")
        release = subprocess.check_output([ROOT / "scripts/release-path.sh", "0.2.0"], text=True)
        assert take_step("Roll back to 0.2.0", release.strip()) == {False}
        await_sentinels(machines)
        assert take_step("Upgrade from 0.2.0", today) == {True}
        await_clean_bill(machines, DOCTOR)

    assert_closed(machines, ports, tls=True)
    assert not [it for it in passwords(machines) if it in machines.logs()]


def await_sentinels(machines):
    """Doctor warns of the older module, and of nothing else."""
    await_clean_bill(machines, DOCTOR.rstrip() + " | grep -v 'an older release'")


def passwords(machines):
    return [it.read_text().strip() for it in machines.secrets.iterdir() if not it.suffix]


# A worker of pytest-xdist keeps the test that follows its own, so a short one follows the longest.
@pytest.mark.parametrize(
    ("setup", "machines"), [("single", 1), ("cluster", 9)], indirect=["machines"]
)
def test_the_other_setups_work_over_tls(setup, machines):
    first = machines.hosts[0]
    machines.run(first, changed(MAKE_SECRETS, ("1..3", f"1..{len(machines.hosts)}")))
    no_sentinel = (" sentinel.conf", ""), (" redis-sentinel", "")
    start_each(machines, changed(START, ("deploy/sentinel", f"deploy/{setup}"), *no_sentinel))
    if setup == "cluster":
        machines.run(first, CREATE_CLUSTER)
        assert_bus_wants_a_certificate(machines)

    def tool(user, words):
        url = f"rediss://{user}:$(cat /etc/holdfast/{user})@10.0.0.1:6379"
        return f"REDIS_URL={url} holdfast --cacert /etc/holdfast/ca.crt {words}"

    await_clean_bill(machines, tool("oncall", "doctor"))
    machines.run(first, tool("app", "run invoice:42 -- true"))
    assert_closed(machines, [machines.port], tls=True)


def assert_bus_wants_a_certificate(machines):
    host, context = (
        machines.hosts[0],
        ssl.create_default_context(cafile=machines.secrets / "ca.crt"),
    )
    plain = socket.create_connection((host, machines.port + 10_000), LIMIT_SECONDS)
    with context.wrap_socket(plain, server_hostname=host) as bus:  # noqa: SIM117
        with pytest.raises((ssl.SSLError, ConnectionResetError)):
            bus.recv(1)


def test_an_open_setup_is_closed_and_gets_new_passwords_while_it_runs(machines):
    first, ports = machines.hosts[0], (machines.port, machines.sentinel_port)
    as_in_the_last_release = "sed -i '/^user /d; s/^protected-mode .*/protected-mode no/'"
    secured = ("deploy/secure.sh", as_in_the_last_release)
    start_each(machines, changed(START, secured))
    doctor = changed(DOCTOR, ("rediss", "redis"), ("--cacert /etc/holdfast/ca.crt", ""))
    await_clean_bill(machines, changed(doctor, ("oncall:$(cat /etc/holdfast/oncall)@", "")))

    with lock_kept(sentinels(machines, None, tls=False).master_for("locks"), "before"):
        machines.run(first, DESCRIPTION + ADD_USERS)
    client = sentinels(machines, "app", tls=False).master_for("locks")
    with lock_kept(client, "after"):
        machines.run(first, DESCRIPTION + SHUT)
        assert_closed(machines, ports, tls=False)
        await_clean_bill(machines, doctor)
        for host in reversed(machines.hosts):
            machines.run(host, "systemctl restart redis-server redis-sentinel")
        assert_closed(machines, ports, tls=False)
        await_clean_bill(machines, doctor)
        change_passwords(machines, doctor)
    assert not [it for it in passwords(machines) if it in machines.logs()]


def change_passwords(machines, doctor):
    """By the steps of docs/operations.md."""
    users = "admin", "oncall", "replication", "sentinel"
    old_logins = [machines.access(user, tls=False) for user in users]
    login = changed(LOGIN, (" --tls --cacert /etc/holdfast/ca.crt", ""))
    forget = f"rm /etc/holdfast/{{{','.join(users)}}}\n"
    machines.run(machines.hosts[0], DESCRIPTION + login + forget + ADD_USERS)
    secure = "for file in /etc/redis/*.conf; do deploy/secure.sh $file; done"
    units = "redis-server redis-sentinel"
    for host in machines.hosts:
        assert all(redis.Redis(host, machines.port, **it).ping() for it in old_logins)
        machines.run(host, f"systemctl stop {units}; {secure}; systemctl start {units}")
        for it in old_logins:
            with pytest.raises(redis.AuthenticationError):
                redis.Redis(host, machines.port, **it).ping()
        await_clean_bill(machines, doctor)
