"""Builds examples/spring-boot elsewhere, from the packaged jars."""

import os
import re
import shutil
from pathlib import Path
from subprocess import run

import pytest
from instances import Group, Instance

ROOT = Path(__file__).resolve().parents[2]
STARTER = r"<dependency>\s*<groupId>io\.holdfast</groupId>.*?</dependency>"


def build(folder, edit):
    project = folder / "jobs"
    shutil.copytree(ROOT / "examples/spring-boot", project, ignore=shutil.ignore_patterns("target"))
    pom = project / "pom.xml"
    pom.write_text(edit(pom.read_text()))
    # Maven would prefer the jars that it kept from an earlier run.
    cache = Path(os.environ["MAVEN_CACHE"])
    shutil.rmtree(cache / "io/holdfast", ignore_errors=True)
    packages = (ROOT / "dist/maven").as_uri()
    settings = [f"-Dmaven.repo.local={cache}", f"-Dholdfast.repository={packages}"]
    run(["mvn", "-B", "-q", *settings, "package"], cwd=project, check=True)
    return project / "target/jobs.jar"


@pytest.fixture(scope="session")
def jar(tmp_path_factory):
    return build(tmp_path_factory.mktemp("jar"), lambda pom: pom)


@pytest.fixture(scope="session")
def jar_without_holdfast(tmp_path_factory):
    def remove_starter(pom):
        pom, count = re.subn(STARTER, "", pom, flags=re.S)
        assert count == 1
        return pom

    return build(tmp_path_factory.mktemp("jar"), remove_starter)


@pytest.fixture
def group(start):
    return Group(start.testbed)


@pytest.fixture
def launch(tmp_path):
    started = []

    def launch(jar, settings):
        started.append(Instance(jar, settings, tmp_path / f"{len(started)}.log"))
        return started[-1]

    yield launch
    for instance in started:
        with instance.process:
            instance.process.kill()
