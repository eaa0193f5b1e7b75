from pathlib import Path


def test_redis_lock_keeps_its_promises(server, launch, tmp_path):
    sources = ["java/RedisLock.java", *Path(__file__).parent.glob("java/*.java")]
    assert launch("javac", "-d", tmp_path, *sources).communicate() == ("", "")
    check = launch("java", "-ea", "-cp", tmp_path, "RedisLockCheck", server.port)
    assert check.communicate() == ("all kept\n", "")
