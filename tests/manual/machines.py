"""Machines on loopback addresses, on which the manual's commands run as they are written.

Only addresses, ports and paths are changed, and a primary sends a new replica its keys at once.
`systemctl`, `ssh` and `chown` are stand-ins.
"""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import redis
from pages import ROOT

# The manual waits for as long as it takes.
LIMIT_SECONDS = 120
SERVER = os.environ.get("HOLDFAST_SERVER", "redis-server")

STAND_INS = r"""
chown() { :; }
ssh() { (cd "../${1#root@}" && eval "${*:2}"); }
runs() { [[ -e $1.pid ]] && grep -qs '^State:.[^Z]' "/proc/$(<"$1.pid")/status"; }
systemctl() {
    local unit
    for unit in "${@:2}"; do
        if [[ $1 != start ]] && runs "$unit"; then
            kill "$(<"$unit.pid")"
            while runs "$unit"; do sleep 0.05; done
        fi
        [[ $1 != stop ]] || { rm -f "$unit.pid"; continue; }
        local words=(etc/redis.conf)
        [[ $unit == redis-server ]] || words=(etc/sentinel.conf --sentinel)
        : >"$unit.log"
        (umask 007; exec "$SERVER" "${words[@]}") >>"$unit.log" 2>&1 </dev/null &
        echo $! >"$unit.pid"
        until grep -q 'Ready to accept\|Sentinel ID is' "$unit.log"; do
            runs "$unit" || return
            sleep 0.05
        done
    done
}
"""


class Machines:
    def __init__(self, folder, count):
        self.folder, self.secrets = folder, folder / "secrets"
        self.network = f"127.{random.randrange(20, 220)}.{random.randrange(256)}."
        self.hosts = [f"{self.network}{n + 1}" for n in range(count)]
        self.port, self.sentinel_port = self._free_ports()
        shutil.copytree(ROOT / "deploy", folder / "deploy")
        for file in folder.glob("deploy/*/*.conf"):
            file.write_text(self._with_ports(file.read_text()))
        for file in folder.glob("deploy/*/redis.conf"):
            file.write_text(file.read_text() + "repl-diskless-sync-delay 0\n")
        steps = folder / "deploy/group-steps.sh"
        steps.write_text(self._with_paths(steps.read_text()))
        for host in self.hosts:
            for name in "etc", "data":
                (folder / host / name).mkdir(parents=True)
            (folder / host / "deploy").symlink_to(folder / "deploy")
        self.install(os.environ["HOLDFAST_MODULE"])

    def _free_ports(self):
        """A node's and a Sentinel's. That of a cluster's bus is free too."""
        while True:
            port = random.randrange(20_000, 22_000)
            with suppress(OSError):
                for it in port, port + 1, port + 10_000:
                    socket.create_server((self.hosts[0], it)).close()
                return port, port + 1

    def _with_ports(self, text):
        text = re.sub(r"\b6379\b", str(self.port), text)
        return re.sub(r"\b26379\b", str(self.sentinel_port), text)

    def _with_paths(self, text):
        text = text.replace("/etc/holdfast", str(self.secrets))
        return text.replace("/etc/redis", "etc").replace("/var/lib/redis", "data")

    def install(self, module):
        """Replaces the file, as a package manager does."""
        shutil.copy(module, self.folder / "new.so")
        (self.folder / "new.so").rename(self.folder / "libholdfast.so")

    def attempt(self, host, script):
        script = self._with_paths(self._with_ports(script).replace("10.0.0.", self.network))
        environment = os.environ | {
            "SERVER": SERVER,
            "HOLDFAST_SECRETS": str(self.secrets),
            "HOLDFAST_MODULE": str(self.folder / "libholdfast.so"),
            "HOLDFAST_DIR": str(self.folder / host / "data"),
        }
        command = ["bash", "-e", "-c", STAND_INS + script]
        options = {"cwd": self.folder / host, "env": environment, "timeout": LIMIT_SECONDS}
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "input": "yes\n"}
        return subprocess.run(command, text=True, check=False, **options)

    def run(self, host, script):
        done = self.attempt(host, script)
        assert done.returncode == 0, done.stdout

    def access(self, user, tls):
        """Settings for redis-py."""
        settings = {"socket_timeout": 5, "decode_responses": True, "retry": None}
        if user:
            settings |= {"username": user, "password": (self.secrets / user).read_text().strip()}
        if tls:
            settings |= {"ssl": True, "ssl_ca_certs": self.secrets / "ca.crt"}
        return settings

    def ask(self, host, port, command, user, tls):
        with redis.Redis(host, port, **self.access(user, tls)) as client:
            return client.execute_command(*command.split())

    def kill(self, host, unit):
        file = self.folder / host / f"{unit}.pid"
        with suppress(ProcessLookupError):
            os.kill(int(file.read_text()), signal.SIGKILL)
        file.unlink()

    def stop(self):
        for file in self.folder.glob("*/*.pid"):
            self.kill(file.parent.name, file.stem)

    def logs(self):
        return "".join(f"--- {it}\n{it.read_text()}" for it in sorted(self.folder.glob("*/*.log")))
