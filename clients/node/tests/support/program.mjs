// Usage: node program.mjs LIBRARY ENDING PORT SENTINEL-PORT SERVICE CLUSTER-PORT
// Takes a lock in each kind of deployment, and must then end by itself.

import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { ClosedError, Holdfast } from "holdfast-lock";
import { LIBRARIES } from "./libraries.mjs";

const [name, ending, port, sentinelPort, service, clusterPort] = process.argv.slice(2);
const library = await LIBRARIES[name]();
const at = (port) => ({ host: "127.0.0.1", port: Number(port) });
const resent = [];
const all = [
  library.server(at(port)),
  library.sentinel([at(sentinelPort)], service),
  library.cluster([at(clusterPort)]),
].map((client) => {
  const events = new EventTarget();
  resent.push(once(events, "resend"));
  const log = ({ event }) => events.dispatchEvent(new Event(event));
  return new Holdfast(client, { retryFor: 200, log });
});
const key = `${name}:${ending}`;

if (ending === "idle") {
  for (const locks of all) {
    await locks.acquire(`${key}:left to lapse`, { autoRenew: false, lease: 600_000 });
    // Only the held lock keeps the process alive for this.
    await once((await locks.acquire(key, { maxHold: 50 })).signal, "abort");
  }
} else {
  for (const locks of all) await locks.acquire(key, { ephemeral: true, linger: 600_000 });
  const waits = all.map((locks) => assert.rejects(locks.acquire(key), ClosedError));
  console.log("holding");
  await text(process.stdin);
  if (ending !== "close") await Promise.all(resent);
  await Promise.all([...all.map((locks) => locks.close()), ...waits]);
}
console.log("done");
