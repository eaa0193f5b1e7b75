// Starts real servers and proxies, through holdfast-testbed. See tests/testkit/src/bin.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";

const PATIENCE = 60_000;

export const at = (port) => ({ host: "127.0.0.1", port });

/** Gives the first true value of `condition()`. */
export async function until(condition) {
  const deadline = performance.now() + PATIENCE;
  for (;;) {
    const value = await condition();
    if (value) return value;
    assert.ok(performance.now() < deadline, `still false: ${condition}`);
    await sleep(10);
  }
}

export class Testbed {
  #process = spawn(process.env.HOLDFAST_TESTBED, { stdio: ["pipe", "pipe", "inherit"] });
  #replies = createInterface({ input: this.#process.stdout })[Symbol.asyncIterator]();
  #started = [];
  #admins = [];

  async order(op, fields) {
    this.#process.stdin.write(`${JSON.stringify({ op, ...fields })}\n`);
    const reply = JSON.parse((await this.#replies.next()).value);
    assert.equal(reply.error, undefined);
    if ("id" in reply) this.#started.push(reply.id);
    return reply;
  }

  /** A connection for looking at a server from the side. */
  admin(port, options) {
    const admin = new Redis({ ...at(port), protocol: 2, ...options });
    this.#admins.push(admin);
    admin.stat = async (name) =>
      Number((await admin.info("everything")).split(`\n${name}:`)[1].split("\r")[0]);
    return admin;
  }

  async server(config = "") {
    const { port } = await this.order("server", { config });
    return { port, admin: this.admin(port) };
  }

  /** Fails if a server crashed, or the module panicked. */
  async close() {
    for (const admin of this.#admins) admin.disconnect();
    try {
      for (const id of this.#started.reverse()) await this.order("stop", { id });
    } finally {
      this.#process.stdin.end();
      await once(this.#process, "exit");
    }
  }
}
