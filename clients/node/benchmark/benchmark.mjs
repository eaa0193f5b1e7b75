// Measures the client beside redlock, in alternating rounds, and prints a row of the docs for each.

import { setTimeout as sleep } from "node:timers/promises";
import { Holdfast } from "holdfast-lock";
import Redlock from "redlock";
import { LIBRARIES } from "../tests/support/libraries.mjs";
import { at, Testbed } from "../tests/support/testbed.mjs";

const LEASE = 10_000;
const LOADS = [
  { contenders: 1, hold: 0, rounds: 21, ms: 300 },
  { contenders: 32, hold: 0, rounds: 3, ms: 2000 },
  { contenders: 32, hold: 1, rounds: 3, ms: 2000 },
];

async function round(acquire, { contenders, hold, ms }) {
  const began = performance.now();
  let [grants, longestWait, holders] = [0, 0, 0];
  async function contend() {
    while (performance.now() < began + ms) {
      const asked = performance.now();
      const lock = await acquire();
      const granted = performance.now();
      longestWait = Math.max(longestWait, granted - asked);
      if (granted < began + ms) grants++;
      if (++holders > 1) throw new Error("two holders at once");
      if (hold) await sleep(hold);
      holders--;
      await lock.release();
    }
  }
  await Promise.all(Array.from({ length: contenders }, contend));
  return { perSecond: (grants * 1000) / ms, longestWait };
}

/** Gives each rival's rounds. */
async function compare(rivals, load) {
  for (const acquire of rivals) await round(acquire, { ...load, ms: 1000 });
  const rounds = rivals.map(() => []);
  for (let count = 0; count < load.rounds; count++) {
    for (const [at, acquire] of rivals.entries()) rounds[at].push(await round(acquire, load));
  }
  return rounds;
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const testbed = new Testbed();
try {
  const { port } = await testbed.server();
  const [ioredis, nodeRedis] = [await LIBRARIES.ioredis(), await LIBRARIES.redis()];
  const clients = [ioredis, nodeRedis].map((library) => new Holdfast(library.server(at(port))));
  // Its default delays, but without a limit on the tries, so that it too always gets the lock.
  const redlock = new Redlock([ioredis.server(at(port))], { retryCount: -1 });
  const rivals = {
    redlock: () => redlock.acquire(["theirs"], LEASE),
    Holdfast: () => clients[0].acquire("ours", { lease: LEASE }),
    "Holdfast on node-redis": () => clients[1].acquire("ours", { lease: LEASE }),
  };

  const results = [];
  for (const load of LOADS) results.push(await compare(Object.values(rivals), load));
  for (const [at, name] of Object.keys(rivals).entries()) {
    const rates = results.map((rounds) => median(rounds[at].map((it) => it.perSecond)));
    const longestWait = Math.max(...results.at(-1)[at].map((it) => it.longestWait));
    const cells = [...rates, longestWait].map((it) => Math.round(it).toLocaleString("en-US"));
    console.log(`| Node: ${name} | ${cells.join(" | ")} |`);
  }
  await Promise.all([redlock.quit(), ...clients.map((client) => client.close())]);
} finally {
  await testbed.close();
}
