// What the locks take from the application's client, and what they must not.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { describe, test } from "node:test";
import { Holdfast } from "holdfast-lock";
import { LIBRARIES } from "./support/libraries.mjs";
import { isHeld, locksAt, locksOf, occupy, startTestbed, vacate, waiters } from "./support/rig.mjs";
import { at, until } from "./support/testbed.mjs";

const testbed = startTestbed();
const plain = await testbed.server();
const secure = await startTlsServer();
const cluster = await testbed.order("cluster", { primaries: 2, replicas: 0 });
const group = await testbed.order("sentinel", { replicas: 0 });
const libraries = {};
for (const [name, load] of Object.entries(LIBRARIES)) libraries[name] = await load();

async function startTlsServer() {
  const folder = mkdtempSync(`${tmpdir()}/holdfast-`);
  process.on("exit", () => rmSync(folder, { recursive: true }));
  const request =
    "req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=redis.test";
  execFileSync("openssl", `${request} -keyout key -out cert`.split(" "), {
    cwd: folder,
    stdio: "pipe",
  });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(`${folder}/${name}`));
  const { port } = await testbed.order("port");
  const server = await testbed.server(`
    tls-port ${port}
    tls-key-file ${folder}/key
    tls-cert-file ${folder}/cert
    tls-ca-cert-file ${folder}/cert
    user app on >secret ~* +@all`);
  await server.admin.select(3);
  await server.admin.acl("SETUSER", "default", "off");
  return { ...server, port, tls: { key, cert, ca: cert, servername: "redis.test" } };
}

/** Each command that has a key must get the prefix. */
async function assertLocksWithPrefix(locks, admin, name) {
  const key = `app:${name}`;
  const [token] = await occupy(admin, key);
  assert.equal((await locks.watch(name).next()).value.token, token);
  const waiting = locks.acquire([name, `${name}2`]);
  await until(() => waiters(admin, key));
  await vacate(admin, key);
  const grant = await waiting;
  await grant.renew();
  assert.ok(await isHeld(admin, `${key}2`, grant.tokens[1]));
  await grant.release();
  assert.equal(await admin.exists(key, `${key}2`), 0);
}

for (const [name, library] of Object.entries(libraries)) {
  describe(name, () => {
    const settings = { keyPrefix: "app:" };

    test("keyPrefix, on one server", (t) =>
      assertLocksWithPrefix(locksAt(t, library, plain.port, settings), plain.admin, "k"));

    test("keyPrefix, on each node of a cluster, with no redirection", async (t) => {
      const locks = locksOf(t, library.cluster([at(cluster.ports[0])], settings));
      for (const key of ["{a}é", "{b}é"]) {
        const admin = testbed.admin((await testbed.order("primary", { id: cluster.id, key })).port);
        await assertLocksWithPrefix(locks, admin, key);
        assert.doesNotMatch(await admin.info("errorstats"), /MOVED/);
      }
    });

    const underSentinel = () => library.sentinel(group.sentinels.map(at), group.service, settings);
    if (name === "redis-5") {
      test("Sentinel is refused", () =>
        assert.throws(() => new Holdfast(underSentinel()), /for Sentinel, 6/));
    } else {
      test("keyPrefix, under Sentinel", (t) =>
        assertLocksWithPrefix(locksOf(t, underSentinel()), testbed.admin(group.ports[0]), "k"));
    }

    test("TLS, the user and the database are carried over", async (t) => {
      const access = { tls: secure.tls, username: "app", password: "secret", database: 3 };
      const locks = locksAt(t, library, secure.port, access);
      assert.ok(await locks.request("k", ({ token }) => isHeld(secure.admin, "k", token)));

      const checkServerIdentity = () => new Error("not the pinned server");
      const pinned = { ...access, tls: { ...secure.tls, checkServerIdentity } };
      const wary = locksOf(t, library.server(at(secure.port), pinned), { retryFor: 0 });
      await assert.rejects(wary.acquire("k", { wait: 0 }), /not the pinned server/);
    });

    test("a server that has no room for a connection is asked again", async (t) => {
      await plain.admin.config("SET", "maxclients", 1);
      const locks = locksAt(t, library, plain.port);
      const asking = locks.request("k", () => "granted");
      await until(() => locks.records.length);
      await plain.admin.config("SET", "maxclients", 1000);
      assert.equal(await asking, "granted");
    });

    test("the database that is selected at the first lock is used, and then stays", async (t) => {
      const url = `redis://127.0.0.1:${plain.port}/2`;
      const client = library.server(at(plain.port), { url, database: 2 });
      const locks = locksOf(t, client);
      await client.connect();
      t.after(() => library.destroy(client));
      await client.select(5);
      const first = await locks.acquire("first");
      await client.select(6);
      const second = await locks.acquire("second", { ephemeral: true });
      await first.renew();
      assert.equal(await testbed.admin(plain.port, { db: 5 }).exists("first", "second"), 2);
      await Promise.all([first.release(), second.release()]);
    });

    test("a database that cannot be selected is refused, and not replaced by 0", async (t) => {
      const locks = locksAt(t, library, plain.port, { database: 99 });
      await assert.rejects(locks.acquire("k"), { name: "RefusedError", message: /out of range/ });
      assert.equal(await plain.admin.exists("k"), 0);
    });
  });
}

test("ioredis: a select that still waits for the connection is carried over", async (t) => {
  const client = testbed.admin(plain.port);
  void client.select(5);
  assert.ok(await locksOf(t, client).request("k", ({ token }) => isHeld(client, "k", token)));
});

test("node-redis: a provider of credentials is asked, and let go at the end", async (t) => {
  let subscriptions = 0;
  const credentialsProvider = {
    type: "streaming-credentials-provider",
    subscribe: async () => {
      subscriptions++;
      return [{ username: "app", password: "secret" }, { dispose: () => subscriptions-- }];
    },
  };
  const locks = locksAt(t, libraries.redis, secure.port, { tls: secure.tls, credentialsProvider });
  assert.equal(await locks.request("k", () => subscriptions), 1);
  await locks.close();
  assert.equal(subscriptions, 0);
});

test("the application's timeouts, reply types and cache do not reach the locks", async (t) => {
  const { RESP_TYPES } = await import("redis");
  const typeMapping = { [RESP_TYPES.NUMBER]: String, [RESP_TYPES.BLOB_STRING]: Buffer };
  const clients = [
    [libraries.ioredis, { commandTimeout: 1, socketTimeout: 1, stringNumbers: true }],
    [libraries.redis, { clientSideCache: {}, commandOptions: { timeout: 1, typeMapping } }],
  ];
  for (const [library, settings] of clients) {
    const locks = locksAt(t, library, plain.port, settings);
    const grant = await locks.acquire("own");
    await assert.rejects(locks.acquire("own", { wait: 100 }), { name: "LockBusyError" });
    const leader = (await locks.watch("own").next()).value;
    assert.deepEqual(leader, { token: Number(grant.token), owner: grant.owner });
    assert.deepEqual([await plain.admin.stat("tracking_clients"), locks.records], [0, []]);
    await grant.release();
  }
});
