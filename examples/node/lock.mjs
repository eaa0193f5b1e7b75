// A lock with a heartbeat, on ioredis. ioredis resends after a reconnect, so every call
// states its count with HOLDS and, once there is one, its TOKEN.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {import("ioredis").Redis} Redis */

export class LockBusyError extends Error {}
export class LockLostError extends Error {}

/**
 * Runs `work` under the lock. `signal` aborts if the lock is lost, and `work` must then stop.
 * @template T
 * @param {Redis} redis
 * @param {string} key
 * @param {(grant: { token: number, signal: AbortSignal }) => Promise<T>} work
 * @param {{ leaseMs?: number, waitMs?: number }} [options]
 * @returns {Promise<T>}
 */
export async function withLock(redis, key, work, { leaseMs = 60_000, waitMs = 10_000 } = {}) {
  const owner = randomUUID();
  const token = await acquire(redis, key, owner, leaseMs, waitMs);
  const heartbeat = new Heartbeat(key, leaseMs, () =>
    redis.call("LOCK.RENEW", key, owner, leaseMs, "TOKEN", token),
  );
  try {
    await heartbeat.start();
    const result = await work({ token, signal: heartbeat.signal });
    heartbeat.throwIfLost();
    return result;
  } finally {
    heartbeat.stop();
    // A resent release gets NOTHELD, and one that never arrives costs a lease. Neither is news.
    const released = redis.call("LOCK.RELEASE", key, owner, "HOLDS", 0, "TOKEN", token);
    await Promise.race([released.catch(() => {}), sleep(1000, null, { ref: false })]);
  }
}

/**
 * @param {Redis} redis
 * @param {string} key
 * @param {string} owner
 * @param {number} leaseMs
 * @param {number} waitMs
 * @returns {Promise<number>} the fencing token, which is below 2^53
 */
async function acquire(redis, key, owner, leaseMs, waitMs) {
  // A wait blocks its connection, and would hold up the renewals of other locks.
  const waiting = redis.duplicate({ commandTimeout: undefined, enableOfflineQueue: true });
  waiting.on("error", () => {}); // The call below reports it.
  let grant;
  try {
    grant = await waiting.call("LOCK.ACQUIRE", key, owner, leaseMs, "WAIT", waitMs, "HOLDS", 1);
  } catch (error) {
    // The server may have granted it all the same.
    redis.call("LOCK.RELEASE", key, owner, "HOLDS", 0).catch(() => {});
    throw error;
  } finally {
    waiting.disconnect();
  }
  if (!Array.isArray(grant)) throw new LockBusyError(`lock ${JSON.stringify(key)} is busy`);
  return grant[0];
}

/** Renews at each third of the lease, and gives up on the local clock a tenth before its end. */
class Heartbeat {
  #key;
  #leaseMs;
  #renew;
  #lost = new AbortController();
  #safeUntil = Infinity;
  #stopped = false;
  /** @type {NodeJS.Timeout | undefined} */ #alarm;
  /** @type {NodeJS.Timeout | undefined} */ #beats;

  /**
   * @param {string} key
   * @param {number} leaseMs
   * @param {() => Promise<unknown>} renew
   */
  constructor(key, leaseMs, renew) {
    this.#key = key;
    this.#leaseMs = leaseMs;
    this.#renew = renew;
  }

  get signal() {
    return this.#lost.signal;
  }

  /** The first renewal dates the lease, since ioredis does not say when it resent the acquire. */
  async start() {
    await this.#beat();
    this.throwIfLost();
    this.#beats = setInterval(() => this.#beat().catch(() => {}), this.#leaseMs / 3);
  }

  stop() {
    this.#stopped = true;
    clearInterval(this.#beats);
    clearTimeout(this.#alarm);
  }

  /** Reads the clock, because the alarm cannot fire while the event loop is busy. */
  throwIfLost() {
    if (performance.now() >= this.#safeUntil) this.#lose("it was not renewed in time");
    this.signal.throwIfAborted();
  }

  async #beat() {
    const sentAt = performance.now();
    try {
      await this.#renew();
    } catch (error) {
      if (error instanceof Error && error.message.startsWith("NOTHELD")) this.#lose(error.message);
      throw this.signal.reason ?? error;
    }
    if (this.#stopped) return;
    this.#safeUntil = sentAt + this.#leaseMs * 0.9;
    clearTimeout(this.#alarm);
    const left = Math.max(this.#safeUntil - performance.now(), 0);
    this.#alarm = setTimeout(() => this.#lose("it was not renewed in time"), left);
  }

  /** @param {string} reason */
  #lose(reason) {
    if (this.#stopped) return;
    this.stop();
    this.#lost.abort(new LockLostError(`lock ${JSON.stringify(this.#key)} was lost: ${reason}`));
  }
}
