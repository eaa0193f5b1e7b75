import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TESTED = [
    "tests/recipes/java",
    "examples/spring-boot/src",
    *(f"clients/java/{name}/src/test" for name in ("redisson", "shedlock", "spring-integration")),
]


@pytest.mark.parametrize(("form", "folder"), [("client", "java/client"), ("plain", "java")])
def test_redis_lock_keeps_its_promises_on_jedis(launch, tmp_path, form, folder):
    libraries = os.environ["RECIPE_CLASSPATH"]
    checks = ROOT / "tests/recipes/java"
    main = checks / form / "Main.java"
    sources = [f"{folder}/RedisLock.java", checks / "RedisLockCheck.java", main]
    assert launch("javac", "-cp", libraries, "-d", tmp_path, *sources).communicate() == ("", "")
    check = launch("java", "-ea", "-cp", f"{tmp_path}:{libraries}", "Main")
    output, log = check.communicate()
    assert output == "all kept\n", log


@pytest.mark.parametrize("page", ["java-adapters", "migration", "recipes"])
def test_each_java_example_is_a_part_of_a_test(page):
    sources = [path.read_text() for folder in TESTED for path in (ROOT / folder).rglob("*.java")]
    tested = "".join("".join(sources).split())
    examples = re.findall(r"```java\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    assert examples
    assert [example for example in examples if "".join(example.split()) not in tested] == []
