// Usage: node driver.mjs ioredis|redis
// Carries out the orders of tests/conformance/README.md.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Holdfast, LockBusyError, LockLostError, UnavailableError } from "holdfast-lock";
import { LIBRARIES } from "../tests/support/libraries.mjs";

const CANCELLED = new Error("cancelled");
const library = await LIBRARIES[process.argv[2]]();
const grants = new Map();
const cancellations = new Map();
const watches = new Map();
let locks;

const microseconds = () => Number(process.hrtime.bigint() / 1000n);
const write = (line) => console.log(JSON.stringify({ ...line, at_us: microseconds() }));
const until = (grant) => ({ until_us: Math.floor(microseconds() + grant.timeLeft * 1000) });

function log({ event, message, names, code }) {
  console.error(message);
  if (event === "resend") write({ event, keys: names, cause: code ?? null });
}

function tlsOptions(folder) {
  const read = (name) => readFileSync(`${folder}/${name}`);
  return { ca: read("ca.crt"), cert: read("node.crt"), key: read("node.key") };
}

const orders = {
  connect({ urls, retry_ms, label, cluster, service, tls_dir }) {
    const parsed = urls.map((url) => new URL(url));
    const endpoints = parsed.map((url) => ({ host: url.hostname, port: Number(url.port) }));
    const settings = {
      username: decodeURIComponent(parsed[0].username) || undefined,
      password: decodeURIComponent(parsed[0].password) || undefined,
      database: Number(parsed[0].pathname.slice(1)),
      tls: tls_dir && tlsOptions(tls_dir),
    };
    let client;
    if (cluster) client = library.cluster(endpoints, settings);
    else if (service) client = library.sentinel(endpoints, service, settings);
    else client = library.server(endpoints[0], settings);
    locks = new Holdfast(client, { label, retryFor: retry_ms, log });
  },

  async acquire(order) {
    const controller = new AbortController();
    cancellations.set(order.id, controller);
    try {
      const grant = await locks.acquire(order.keys, {
        wait: order.wait_ms,
        lease: order.lease_ms,
        mode: order.shared ? "shared" : undefined,
        permits: order.limit,
        weight: order.weight,
        ephemeral: order.linger_ms !== undefined,
        linger: order.linger_ms,
        minHold: order.min_hold_ms,
        maxHold: order.max_hold_ms,
        autoRenew: order.watchdog,
        signal: order.cancellable ? controller.signal : undefined,
      });
      grants.set(order.grant, grant);
      return { owner: grant.owner, tokens: grant.tokens, ...until(grant) };
    } finally {
      cancellations.delete(order.id);
    }
  },

  cancel: ({ order }) => cancellations.get(order)?.abort(CANCELLED),

  async renew({ grant, lease_ms }) {
    await grants.get(grant).renew(lease_ms);
    return until(grants.get(grant));
  },

  release: ({ grant }) => grants.get(grant).release(),

  status: ({ grant }) => ({ lost: grants.get(grant).signal.aborted, ...until(grants.get(grant)) }),

  async await_loss({ grant }) {
    const { signal } = grants.get(grant);
    if (!signal.aborted) await once(signal, "abort");
  },

  async next_leader({ key }) {
    if (!watches.has(key)) watches.set(key, locks.watch(key));
    return (await watches.get(key).next()).value ?? { token: 0, owner: null };
  },
};

function kindOf(error) {
  if (error === CANCELLED) return "cancelled";
  if (error instanceof LockBusyError) return "busy";
  if (error instanceof LockLostError) return "lost";
  return error instanceof UnavailableError ? "unavailable" : "refused";
}

async function carryOut(order) {
  if (!Object.hasOwn(orders, order.op)) return { error: "unsupported", message: order.op };
  try {
    return await orders[order.op](order);
  } catch (error) {
    return { error: kindOf(error), message: error.message };
  }
}

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const order = JSON.parse(line, (_, value) => value ?? undefined);
    write({ id: order.id, ...(await carryOut(order)) });
  })
  .on("close", () => process.exit());
