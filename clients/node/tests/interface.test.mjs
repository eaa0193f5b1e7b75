// What the client's own interface promises, whichever library is beneath it.

import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { test } from "node:test";
import { ClosedError, Holdfast, LockBusyError, LockLostError } from "holdfast-lock";
import { LIBRARIES } from "./support/libraries.mjs";
import { isHeld, locksAt, locksOf, occupy, startTestbed, vacate, waiters } from "./support/rig.mjs";
import { at, until } from "./support/testbed.mjs";

const testbed = startTestbed();
const ioredis = await LIBRARIES.ioredis();
const { port, admin } = await testbed.server();
const start = (t) => locksAt(t, ioredis, port);
const blockEventLoop = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

function warningsDuring(t) {
  const warnings = [];
  const note = (warning) => warnings.push(warning.name);
  process.on("warning", note);
  t.after(() => process.off("warning", note));
  return warnings;
}

test("request holds the lock for its function, and gives the result", async (t) => {
  assert.equal(
    await start(t).request("result", ({ token }) => isHeld(admin, "result", token)),
    true,
  );
  assert.equal(await admin.exists("result"), 0);
});

test("the function's error gets through, even if the lock was lost too", async (t) => {
  const [locks, own] = [start(t), new Error("own")];
  for (const before of [() => {}, () => admin.del("error")]) {
    const work = async () => (await before(), Promise.reject(own));
    await assert.rejects(locks.request("error", work), (error) => error === own);
    assert.equal(await admin.exists("error"), 0);
  }
  await assert.rejects(
    locks.request("error", () => admin.del("error")),
    LockLostError,
  );
});

test("a taken lock gives null with ifAvailable, and an error with wait", async (t) => {
  const locks = start(t);
  await occupy(admin, "taken");
  assert.equal(await locks.request("taken", { ifAvailable: true }, (grant) => grant), null);
  await assert.rejects(locks.acquire("taken", { wait: 20.5 }), LockBusyError);
});

test("a grant is disposable, also after its release", async (t) => {
  const grant = await start(t).acquire("twice");
  await grant[Symbol.asyncDispose]();
  assert.equal(await admin.exists("twice"), 0);
  await grant.release();
  await assert.rejects(grant.renew(), /was released/);
  assert.deepEqual([grant.signal.aborted, grant.timeLeft], [false, 0]);
});

test("a withdrawal of several names is given up once, and not once for each", async (t) => {
  const proxy = await testbed.order("proxy", { upstream: port });
  const locks = locksOf(t, ioredis.server(at(proxy.port)), { retryFor: 0 });
  await occupy(admin, "first");
  const waiting = locks.acquire(["first", "second", "third"], { wait: 1500 });
  const failed = assert.rejects(waiting, { name: "UnavailableError" });
  await until(() => waiters(admin, "first"));
  await testbed.order("fault", { id: proxy.id, fault: "cut" });
  await failed;
  await locks.close();
  const failures = () => locks.records.filter(({ event }) => event === "failure").length;
  await until(failures);
  assert.equal(failures(), 1);
});

test("the default linger outlasts a failover", async (t) => {
  const grant = await start(t).acquire("linger", { ephemeral: true });
  assert.ok(grant.timeLeft > 3000 && grant.timeLeft < 10_000);
});

test("more waiters than waitConnections take turns, and all get in", async (t) => {
  const server = await testbed.server();
  const locks = locksOf(t, ioredis.server(at(server.port)), { waitConnections: 2 });
  const keys = Array.from({ length: 10 }, (_, index) => `key:${index}`);
  for (const key of keys) await occupy(server.admin, key);
  const crowd = keys.map((key) => locks.request(key, () => {}));
  for (const key of keys) {
    await until(() => waiters(server.admin, key));
    assert.ok((await server.admin.stat("blocked_clients")) <= 2);
  }
  for (const key of keys) await vacate(server.admin, key);
  await Promise.all(crowd);
});

test("one signal ends many waits with its reason, and keeps no listener", async (t) => {
  const [locks, warnings, controller] = [start(t), warningsDuring(t), new AbortController()];
  const { signal } = controller;
  const grant = await locks.acquire("signal", { signal });
  const waits = Array.from({ length: 30 }, () => locks.acquire("signal", { signal }));
  await until(() => waiters(admin, "signal"));
  controller.abort("BUSY is a reason, not a reply");
  waits.push(locks.acquire("free", { signal }));
  for (const { reason } of await Promise.allSettled(waits)) assert.equal(reason, signal.reason);
  assert.deepEqual([getEventListeners(signal, "abort"), warnings, locks.records], [[], [], []]);
  assert.equal(grant.signal.aborted, false);
  await grant.release();
});

test("a holder that blocked the event loop past its lease knows before any timer runs", async (t) => {
  const locks = start(t);
  const [first, second] = await Promise.all(
    ["a", "b"].map((it) => locks.acquire(it, { lease: 1500 })),
  );
  const signals = [first.signal, second.signal];
  blockEventLoop(1500);
  assert.equal(signals[0].aborted, true);
  assert.throws(() => signals[1].throwIfAborted(), LockLostError);
  await assert.rejects(first.release(), LockLostError);
  assert.deepEqual(
    locks.records.map((it) => it.event),
    ["loss", "loss"],
  );
});

test("a grant that lapsed while the event loop was blocked is asked for again", async (t) => {
  await occupy(admin, "late");
  const waiting = start(t).acquire("late", { lease: 1500 });
  await until(() => waiters(admin, "late"));
  const vacated = vacate(admin, "late");
  blockEventLoop(1600);
  await vacated;
  assert.ok(await isHeld(admin, "late", (await waiting).token));
});

test("a suspend, which only the wall clock counts, is a loss", async (t) => {
  const { signal } = await start(t).acquire("suspend");
  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 60_000);
  await once(signal, "abort");
  assert.match(signal.reason.message, /not renewed: this process was paused or blocked/);
});

test("times too long for setTimeout are kept", async (t) => {
  const [locks, warnings, long] = [start(t), warningsDuring(t), 2 ** 34];
  const options = { lease: long, wait: long, maxHold: long };
  const grant = await locks.acquire("long", options);
  const waits = Array.from({ length: 10 }, () => locks.request("long", options, () => true));
  await until(async () => (await waiters(admin, "long")) === 8);
  assert.ok(grant.timeLeft > long - 600_000);
  await grant.release();
  assert.deepEqual([await Promise.all(waits), warnings], [Array(10).fill(true), []]);
});

test("a linger of 0 makes a closed connection a loss", async (t) => {
  const { signal } = await start(t).acquire("bound", { ephemeral: true, linger: 0 });
  const lost = once(signal, "abort");
  const [holder] = (await admin.call("LOCK.INFO", "bound"))[7];
  await admin.client("KILL", "ID", holder[holder.indexOf("client-id") + 1]);
  await lost;
  assert.match(signal.reason.message, /connection closed/);
});

test("close ends waits and watches, and leaves the release to the holder", async (t) => {
  const locks = start(t);
  const grant = await locks.acquire("closing");
  const watch = locks.watch("closing");
  assert.deepEqual((await watch.next()).value, { token: grant.token, owner: grant.owner });
  const ended = [locks.acquire("closing"), watch.next()].map((it) =>
    assert.rejects(it, ClosedError),
  );
  await until(() => waiters(admin, "closing"));
  await Promise.all([locks.close(), ...ended]);
  assert.equal(await waiters(admin, "closing"), 0);
  assert.ok(grant.signal.aborted && (await isHeld(admin, "closing", grant.token)));
  await assert.rejects(grant.release(), LockLostError);
  assert.equal(await admin.exists("closing"), 0);
  await assert.rejects(locks.acquire("closing"), ClosedError);
});

test("a log that throws stops nothing", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const locks = locksOf(t, ioredis.server(at(port)), {
    log: () => assert.fail("the log is broken"),
  });
  const { signal } = await locks.acquire("line\nbreak", { maxHold: 20 });
  await once(signal, "abort");
  assert.match(warn.mock.calls[0].arguments[0], /lost the lock "line\\nbreak"/);
});

test("bad input is named, and nothing is sent", async (t) => {
  const [locks, before] = [start(t), await admin.stat("total_connections_received")];
  for (const name of ["", [], ["a", 7], undefined]) {
    await assert.rejects(locks.acquire(name), { name: "TypeError", message: /needs a name/ });
  }
  const bad = [
    [{ lease: 0.5 }, /lease must be a whole number from 1 .* not 0.5/],
    [{ lease: "1000" }, /lease must be .* not '1000'/],
    [{ wait: NaN }, /wait must be/],
    [{ mode: "read" }, /mode must be "exclusive" or "shared"/],
    [{ signal: new AbortController() }, /signal must be an AbortSignal/],
    [{ steal: true }, /'steal' is not one of mode, /],
    [{ ifAvailable: true, wait: 5 }, /cannot go with wait/],
    [{ permits: 2, weight: 3 }, /weight needs/],
    [{ permits: 2, mode: "exclusive" }, /not exclusive/],
    [{ linger: 5 }, /linger needs ephemeral/],
    [5000, /options must be an object/],
  ];
  for (const [options, message] of bad) {
    await assert.rejects(locks.acquire("bad", options), { name: "TypeError", message });
  }
  await assert.rejects(locks.acquire(["a", "b"], { permits: 2 }), /only one name/);
  await assert.rejects(locks.request("bad", {}), /must be a function/);
  await assert.rejects(locks.watch("bad", { wait: 5 }).next(), /'wait' is not one of signal/);
  assert.throws(() => new Holdfast("redis://127.0.0.1"), /expected a client of ioredis/);
  assert.throws(() => new Holdfast(admin, { retryFor: -1 }), /retryFor must be/);
  assert.equal(await admin.stat("total_connections_received"), before);
});
