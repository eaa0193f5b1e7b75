import os
from pathlib import Path


def test_redis_lock_keeps_its_promises_on_jedis(launch, tmp_path):
    libraries = os.environ["JAVA_JARS"]
    sources = ["java/RedisLock.java", Path(__file__).parent / "java/RedisLockCheck.java"]
    assert launch("javac", "-cp", libraries, "-d", tmp_path, *sources).communicate() == ("", "")
    check = launch("java", "-ea", "-cp", f"{tmp_path}:{libraries}", "RedisLockCheck")
    output, log = check.communicate()
    assert output == "all kept\n", log
