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


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    def build(edit_pom, sources=None):
        """`sources` has the files to put in place of the example's own."""
        project = tmp_path_factory.mktemp("jar") / "jobs"
        left_out = shutil.ignore_patterns("target", *(["*.java"] if sources else []))
        shutil.copytree(ROOT / "examples/spring-boot", project, ignore=left_out)
        for name, text in (sources or {}).items():
            (project / "src/main" / name).write_text(text)
        pom = project / "pom.xml"
        pom.write_text(edit_pom(pom.read_text()))
        # Maven would prefer the jars that it kept from an earlier run.
        cache = Path(os.environ["MAVEN_CACHE"])
        shutil.rmtree(cache / "io/holdfast", ignore_errors=True)
        packages = (ROOT / "dist/maven").as_uri()
        settings = [f"-Dmaven.repo.local={cache}", f"-Dholdfast.repository={packages}"]
        run(["mvn", "-B", "-q", *settings, "package"], cwd=project, check=True)
        return project / "target/jobs.jar"

    return build


@pytest.fixture(scope="session")
def jar(build):
    return build(lambda pom: pom)


@pytest.fixture(scope="session")
def jar_without_holdfast(build):
    def remove_starter(pom):
        pom, count = re.subn(STARTER, "", pom, flags=re.S)
        assert count == 1
        return pom

    return build(remove_starter)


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
