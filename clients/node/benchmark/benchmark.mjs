// Measures the client beside redlock, on one server, in alternating rounds.
// Each figure is the median of the rounds, but the longest wait is the longest of them all.

import { setTimeout as sleep } from "node:timers/promises";
import { Holdfast } from "holdfast-lock";
import Redlock from "redlock";
import { LIBRARIES } from "../tests/support/libraries.mjs";
import { at, Testbed } from "../tests/support/testbed.mjs";

const LEASE = 10_000;
const LOADS = [
  { title: "Uncontended", contenders: 1, hold: 0, rounds: 21, ms: 300 },
  { title: "32 contenders, 1 ms hold", contenders: 32, hold: 1, rounds: 3, ms: 3000 },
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
    "Holdfast on ioredis": () => clients[0].acquire("ours", { lease: LEASE }),
    "Holdfast on node-redis": () => clients[1].acquire("ours", { lease: LEASE }),
  };

  for (const load of LOADS) {
    const results = Object.entries(rivals).map(([name, acquire]) => ({
      name,
      acquire,
      rounds: [],
    }));
    for (const { acquire } of results) await round(acquire, { ...load, ms: 1000 });
    for (let count = 0; count < load.rounds; count++) {
      for (const { acquire, rounds } of results) rounds.push(await round(acquire, load));
    }
    console.log(`\n| ${load.title} | Grants a second | Times redlock's | Longest wait, ms |`);
    console.log("|---|--:|--:|--:|");
    for (const { name, rounds } of results) {
      const ratios = rounds.map((it, index) => it.perSecond / results[0].rounds[index].perSecond);
      const perSecond = median(rounds.map((it) => it.perSecond)).toFixed();
      const longestWait = Math.max(...rounds.map((it) => it.longestWait)).toFixed();
      console.log(`| ${name} | ${perSecond} | ${median(ratios).toFixed(2)} | ${longestWait} |`);
    }
  }
  await Promise.all([redlock.quit(), ...clients.map((client) => client.close())]);
} finally {
  await testbed.close();
}
