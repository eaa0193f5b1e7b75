import { randomUUID } from "node:crypto";
import type { LockOptions } from "./options.js";

const DEFAULT_LEASE = 60_000;
/** A holder outlasts an outage of about half of it, and so a failover. */
const DEFAULT_LINGER = 10_000;
/** How long a waiter's place holds later arrivals back between two slices of its wait. */
export const KEEP = 1000;
/** How long an acquire that went unanswered is barred. TCP has given up on it by then. */
const BAR = 120_000;

/** One owner's request for a lock, and its commands. Each of them is safe to send twice. */
export class Terms {
  readonly owner: string;
  readonly keys: readonly string[];
  /** Set only for an ephemeral lock. */
  readonly linger: number | undefined;

  constructor(
    readonly names: readonly string[],
    readonly options: LockOptions,
    label: string,
    keyPrefix: string,
  ) {
    this.owner = `${label}:${randomUUID()}`;
    this.keys = names.map((name) => keyPrefix + name);
    this.linger = options.ephemeral ? (options.linger ?? DEFAULT_LINGER) : undefined;
  }

  acquire(wait: number, keepPlace: boolean): string[] {
    const words = this.#take(this.keys, this.linger);
    if (wait > 0) words.push("WAIT", `${wait}`);
    if (keepPlace) words.push("KEEP", `${KEEP}`);
    return words;
  }

  /** An ephemeral grant is entered again, which binds it to the connection that carries this. */
  renew(key: string, token: number, lease?: number, mayEnter = true): string[] {
    const words = [key, this.owner, ...this.#lease(lease), "TOKEN", `${token}`];
    if (this.linger === undefined || !mayEnter) return ["LOCK.RENEW", ...words];
    return ["LOCK.ACQUIRE", ...words, ...this.#mode(this.linger)];
  }

  /** Without a token, this also ends the owner's wait. */
  release(key: string, bar: boolean, token?: number, after = 0): string[] {
    const words = ["LOCK.RELEASE", key, this.owner, "HOLDS", "0"];
    if (token) words.push("TOKEN", `${token}`);
    if (after > 0) words.push("AFTER", `${Math.ceil(after)}`);
    if (bar) words.push("BAR", `${BAR}`);
    return words;
  }

  /** What takes back an unanswered acquire, if it follows on the same connection, which then closes. */
  undo(): string[][] {
    const [first, ...others] = this.keys;
    const release = this.release(first!, true);
    // The server would drop the closed connection before it had run a release for each key.
    // So the other keys are made to end with the connection. The first is left out, because the
    // release in the background may have barred it, and the server would then refuse them all.
    return others.length > 0 ? [this.#take(others, 0), release] : [release];
  }

  #take(keys: readonly string[], linger: number | undefined): string[] {
    const command = keys.length > 1 ? ["LOCK.MACQUIRE", `${keys.length}`] : ["LOCK.ACQUIRE"];
    return [...command, ...keys, this.owner, ...this.#lease(), ...this.#mode(linger)];
  }

  #lease(chosen = this.options.lease): string[] {
    return chosen ? [`${chosen}`] : [`${DEFAULT_LEASE}`, "CLAMP"];
  }

  #mode(linger: number | undefined): string[] {
    const { mode, permits, weight = 1 } = this.options;
    const words = ["HOLDS", "1"];
    if (permits) words.push("SHARED", "LIMIT", `${permits}`, "WEIGHT", `${weight}`);
    else if (mode === "shared") words.push("SHARED");
    if (linger !== undefined) words.push("EPHEMERAL", `${linger}`);
    return words;
  }
}
