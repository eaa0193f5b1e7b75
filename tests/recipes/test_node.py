from harness.proxy import first
from harness.servers import PATIENCE, until

NODE = ["node", "node/example.mjs", "k"]


def test_a_job_of_three_leases_keeps_its_lock_and_then_hands_it_on(server, launch):
    job = launch(*NODE, 6000, 2000)
    token = int(job.stdout.readline().split()[1])
    assert token == server.holder("k")["token"]
    assert server.call("LOCK.ACQUIRE", "k", "next", 1000, "WAIT", 30_000)[0] > token
    assert (job.wait(PATIENCE), server.stat("lapses")) == (0, 0)


def test_a_busy_lock_runs_nothing(server, launch):
    server.call("LOCK.ACQUIRE", "k", "other", 60_000)
    assert launch(*NODE, 0, 2000, 10).communicate() == ("", 'lock "k" is busy\n')


def test_an_acquire_that_ioredis_resends_counts_once(server, launch, proxy):
    lossy = proxy(server, drop=first(b"LOCK.ACQUIRE"))
    launch(*NODE, 60_000, REDIS_URL=lossy.url).stdout.readline()
    assert (lossy.dropped, server.stat("reentries"), server.holder("k")["holds"]) == (1, 1, 1)


def test_a_broken_lock_aborts_the_job(server, launch):
    job = launch(*NODE, 60_000, 3000)
    job.stdout.readline()
    server.call("LOCK.BREAK", "k", "ALL")
    assert job.stderr.readline().startswith('lock "k" was lost: NOTHELD')
    assert job.wait(PATIENCE) == 1


def test_a_silent_server_aborts_the_job(server, launch):
    job = launch(*NODE, 60_000, 2000)
    job.stdout.readline()
    server.pause()
    assert job.stderr.readline() == 'lock "k" was lost: it was not renewed in time\n'


def test_a_bad_url_is_named_without_its_password(launch):
    output = launch(*NODE, 0, REDIS_URL="redis://:se/cret@127.0.0.1").communicate()
    assert output == ("", "REDIS_URL is not a valid URL; percent-encode its password\n")


IN_ANOTHER_NAMESPACE = """
import { Redis } from "./node/node_modules/ioredis/built/index.js";
import { withLock } from "./node/lock.mjs";
const redis = new Redis(process.env.REDIS_URL, { keyPrefix: "app:" });
await redis.select(2);
await withLock(redis, "k", async () => {
  console.log(await redis.type("k"));
  await redis.select(3);
});
redis.disconnect();
"""


def test_the_lock_is_in_the_clients_prefix_and_selected_database(server, launch):
    job = launch("node", "--input-type=module", "--eval", IN_ANOTHER_NAMESPACE)
    assert job.communicate() == ("hold-fast\n", "")
    assert server.stat("releases") == 1


def test_a_key_that_is_overwritten_aborts_the_job(server, launch):
    job = launch(*NODE, 60_000, 3000)
    job.stdout.readline()
    server.call("SET", "k", "text")
    assert job.stderr.readline().startswith('lock "k" was lost: WRONGTYPE')


WITH_SHORT_TIMEOUTS = """
import { Redis } from "./node/node_modules/ioredis/built/index.js";
import { withLock } from "./node/lock.mjs";
const options = { lazyConnect: true, commandTimeout: 200, socketTimeout: 200 };
const redis = new Redis(process.env.REDIS_URL, options);
await withLock(redis, "k", async () => {}, { waitMs: 60_000 });
"""


def test_a_wait_outlasts_the_clients_timeouts_in_one_piece(server, launch):
    server.call("LOCK.ACQUIRE", "k", "other", 60_000)
    job = launch("node", "--input-type=module", "--eval", WITH_SHORT_TIMEOUTS)
    until(lambda: any(waiter["waited-ms"] > 1000 for waiter in server.info("k")["waiters"]))
    server.call("LOCK.RELEASE", "k", "other")
    assert job.wait(PATIENCE) == 0
    assert server.admin.info("commandstats")["cmdstat_lock.acquire"]["calls"] == 2
