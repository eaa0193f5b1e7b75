// A lock with a heartbeat, on ioredis. ioredis resends after a reconnect, so every call
// states its count with HOLDS, and each acquire has an owner of its own.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {import("ioredis").Redis} Redis */

const RELEASE_MS = 5000;
const PASSING = /^(UNCONFIRMED|NOQUORUM|UNBLOCKED|READONLY|TRYAGAIN|LOADING|BUSY|NOREPLICAS) /;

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
  // ioredis does not know which argument of a module's command is a key, so it adds no prefix.
  const name = (redis.options.keyPrefix ?? "") + key;
  const owner = randomUUID();
  const connection = connectLike(redis);
  /** @type {(command: string, ...words: (string | number)[]) => Promise<unknown>} */
  const call = (command, ...words) => connection.call(command, name, owner, ...words);
  let heartbeat;
  try {
    const grant = await call("LOCK.ACQUIRE", leaseMs, "WAIT", waitMs, "HOLDS", 1);
    if (!Array.isArray(grant)) throw new LockBusyError(`lock ${JSON.stringify(key)} is busy`);
    /** @type {number} It is below 2^53. */
    const token = grant[0];
    heartbeat = new Heartbeat(key, leaseMs, () => call("LOCK.RENEW", leaseMs, "TOKEN", token));
    await heartbeat.start();
    const result = await work({ token, signal: heartbeat.signal });
    heartbeat.throwIfLost();
    return result;
  } finally {
    heartbeat?.stop();
    // An acquire that failed may have been granted all the same.
    await release(connection, () => call("LOCK.RELEASE", "HOLDS", 0));
    connection.disconnect();
  }
}

/**
 * A failover can undo a release that was not confirmed, so this resends it. One that never arrives
 * costs one lease. NOTHELD is no news here.
 * @param {Redis} connection
 * @param {() => Promise<unknown>} send
 */
async function release(connection, send) {
  const timeUp = sleep(RELEASE_MS, false, { ref: false });
  const mustResend = () =>
    send().then(
      () => false,
      (error) => PASSING.test(error.message),
    );
  while (await Promise.race([timeUp, mustResend()])) {
    // A deposed primary can go on refusing, and a new connection finds its successor.
    connection.disconnect(true);
    await sleep(100);
  }
}

/**
 * A connection for one lock, in the database that `redis` is in now. On a shared one, a wait would
 * hold up other locks' renewals, and a later SELECT would send them to another lock.
 * @param {Redis} redis
 */
function connectLike(redis) {
  const connection = redis.duplicate({
    db: redis.condition?.select ?? redis.options.db,
    keyPrefix: "",
    // Either would cut a wait short.
    commandTimeout: undefined,
    socketTimeout: undefined,
    enableOfflineQueue: true,
  });
  return connection.on("error", () => {}); // The calls report it.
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
      if (error instanceof Error && /^(NOTHELD|WRONGTYPE) /.test(error.message)) {
        this.#lose(error.message);
      }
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
