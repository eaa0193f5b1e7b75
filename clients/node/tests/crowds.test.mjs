// A crowd of waiters starves neither the application's own commands nor a renewal.

import assert from "node:assert/strict";
import { test } from "node:test";
import { LIBRARIES } from "./support/libraries.mjs";
import { isHeld, locksOf, occupy, startTestbed, vacate } from "./support/rig.mjs";
import { at, until } from "./support/testbed.mjs";

const CROWD = 1000;
const LEASE = 3000;
const testbed = startTestbed();

for (const name of ["ioredis", "redis"]) {
  for (const keyCount of [1, CROWD]) {
    test(`${name}: ${CROWD} waiters on ${keyCount} keys`, async (t) => {
      const { port, admin } = await testbed.server();
      const library = await LIBRARIES[name]();
      const application = library.server(at(port));
      await application.connect();
      t.after(() => library.destroy(application));
      const locks = locksOf(t, application);
      const keys = Array.from({ length: keyCount }, (_, index) => `key:${index}`);
      for (const key of keys) await occupy(admin, key);
      const held = await locks.acquire("held", { lease: LEASE });

      let served = 0;
      const crowd = Array.from({ length: CROWD }, (_, index) =>
        locks.request(keys[index % keyCount], () => served++),
      );
      await until(() => admin.stat("lock_waiters"));
      const leaseEnd = performance.now() + LEASE;
      await until(async () => (await application.incr("count")) && performance.now() > leaseEnd);
      assert.equal(await locks.request("free", () => "granted"), "granted");
      assert.ok(!held.signal.aborted && (await isHeld(admin, "held", held.token)));
      assert.ok((await admin.stat("connected_clients")) <= 64 + 8 + 8 + 2);
      assert.equal(served, 0);

      for (const key of keys) await vacate(admin, key);
      await Promise.all(crowd);
      await held.release();
      assert.deepEqual([served, await admin.keys("*")], [CROWD, ["count"]]);
    });
  }
}
