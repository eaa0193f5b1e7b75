// The same tests run on the real redlock and on the adapter.

import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as ours from "holdfast-lock/redlock";
import { Redis } from "ioredis";
import * as theirs from "redlock";
import { isHeld, startTestbed } from "./support/rig.mjs";
import { at, until } from "./support/testbed.mjs";

const LONG = 600_000;
const { port, admin } = await startTestbed().server();

function create(t, { default: Redlock }, keyPrefix) {
  const redlock = new Redlock([new Redis({ ...at(port), keyPrefix })], { retryCount: 0 });
  t.mock.method(console, "warn", () => {});
  t.after(() => redlock.quit());
  return redlock;
}

for (const [name, module] of Object.entries({ theirs, ours })) {
  describe(name, () => {
    const { ExecutionError, Lock, ResourceLockedError } = module;
    const start = (t) => create(t, module, `${name}:`);
    const exists = (...keys) => admin.exists(keys.map((key) => `${name}:${key}`));

    test("acquire takes all of the resources, and release frees them", async (t) => {
      const lock = await start(t).acquire(["a", "b"], LONG);
      assert.ok(lock instanceof Lock && typeof lock.value === "string");
      assert.ok(lock.expiration > Date.now() + LONG / 2 && lock.expiration < Date.now() + LONG);
      assert.equal(await exists("a", "b"), 2);
      const { attempts } = await lock.release();
      assert.equal((await attempts[0]).votesFor.size, 1);
      assert.deepEqual([await exists("a", "b"), lock.expiration], [0, 0]);
    });

    test("a taken resource fails, with a vote and an event that say why", async (t) => {
      const [redlock, events] = [start(t), []];
      await redlock.acquire(["taken"], LONG);
      redlock.on("error", (error) => events.push(error));
      const error = await redlock.acquire(["free", "taken"], LONG).catch((error) => error);
      assert.ok(error instanceof ExecutionError && error.name === "ExecutionError");
      const [vote] = (await error.attempts[0]).votesAgainst.values();
      assert.ok(vote instanceof ResourceLockedError && events[0] === vote);
      assert.equal(await exists("free"), 0);
    });

    test("an acquire is not renewed, and retries outlast it", async (t) => {
      const redlock = start(t);
      const first = await redlock.acquire(["lapses"], 1000);
      await redlock.acquire(["lapses"], LONG, { retryCount: -1 });
      await assert.rejects(first.extend(LONG), /already-expired/);
      await assert.rejects(first.release(), ExecutionError);
      assert.equal(await exists("lapses"), 1);
    });

    test("extend gives a new lock, and expires the old one", async (t) => {
      const first = await start(t).acquire(["extended"], LONG);
      const second = await first.extend(4 * LONG);
      assert.deepEqual([first.expiration, second.value], [0, first.value]);
      assert.ok(second.expiration > Date.now() + 3 * LONG);
      assert.ok((await admin.pttl(`${name}:extended`)) > 3 * LONG);
      await assert.rejects(first.extend(LONG), ExecutionError);
      await admin.del(`${name}:extended`);
      await assert.rejects(second.extend(LONG), ExecutionError);
    });

    test("using renews, gives the result, and releases after an error too", async (t) => {
      const redlock = start(t);
      const settings = { automaticExtensionThreshold: 1500 };
      const routine = async (signal) => (await sleep(2200), [signal.aborted, await exists("used")]);
      assert.deepEqual(await redlock.using(["used"], 2000, settings, routine), [false, 1]);
      await assert.rejects(
        redlock.using(["used"], LONG, () => assert.fail("own")),
        /own/,
      );
      assert.equal(await exists("used"), 0);
    });

    test("using aborts its signal at a loss, and then fails", async (t) => {
      let error;
      const using = start(t).using(["lost"], 1000, async (signal) => {
        await Promise.all([once(signal, "abort"), admin.del(`${name}:lost`)]);
        error = signal.error;
      });
      await assert.rejects(using, ExecutionError);
      assert.ok(error instanceof ExecutionError);
    });

    test("a duration must be whole", (t) =>
      assert.rejects(start(t).acquire(["a"], 1000.5), /Duration must be an integer/));

    test("quit closes the Redis client", async () => {
      const client = new Redis(at(port));
      await new module.default([client]).quit();
      await until(() => client.status === "end");
    });
  });
}

test("the adapter gives tokens", async (t) => {
  const redlock = create(t, ours);
  assert.ok(await isHeld(admin, "x", (await redlock.acquire(["x"], LONG)).token));
  assert.ok(await redlock.using(["y"], LONG, (signal) => isHeld(admin, "y", signal.token)));
});

test("the adapter refuses several servers", () => {
  assert.throws(() => new ours.Redlock([admin, {}]), /exactly one client/);
});
