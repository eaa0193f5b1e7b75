import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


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
