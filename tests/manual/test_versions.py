"""Every package, and the manual, give the version in Cargo.toml."""

import json
import re
import tomllib

from pages import ROOT, tracked

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]


def test_the_python_package():
    project = tomllib.loads((ROOT / "clients/python/pyproject.toml").read_text())["project"]
    assert project["version"] == VERSION


def test_the_node_package_and_its_page():
    assert json.loads((ROOT / "clients/node/package.json").read_text())["version"] == VERSION
    assert f"holdfast-lock-{VERSION}.tgz" in (ROOT / "docs/node.md").read_text()


def test_the_package_for_installs_from_git_stands_in_for_it():
    top = json.loads((ROOT / "package.json").read_text().replace("clients/node/dist", "dist"))
    real = json.loads((ROOT / "clients/node/package.json").read_text())
    own = {"description", "devDependencies", "private", "scripts", "type"}
    assert [it for it in {*top, *real} - own if top.get(it) != real.get(it)] == []


def test_the_jars_and_all_that_names_them():
    ours = r"(?:<artifactId>holdfast[\w-]*</artifactId>\s*<version>|<holdfast.version>)([\d.]+)<"
    for name in tracked("*pom.xml", "docs/java.md"):
        assert set(re.findall(ours, (ROOT / name).read_text())) == {VERSION}, name


def test_the_changelog_starts_with_it_and_has_every_release():
    listed = re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)
    released = re.findall(r"^([\d.]+)\) ", (ROOT / "scripts/release-path.sh").read_text(), re.M)
    assert listed == [VERSION, *reversed(released)]
