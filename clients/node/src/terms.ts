import { randomUUID } from "node:crypto";
import type { LockOptions } from "./options.js";

const DEFAULT_LEASE = 60_000;
const DEFAULT_LINGER = 3000;
/** How long a waiter's place holds later arrivals back between two slices of its wait. */
export const KEEP = 1000;
/** How long an acquire that went unanswered is barred. */
const BAR = 60_000;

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
    const { keys } = this;
    const words = keys.length > 1 ? ["LOCK.MACQUIRE", `${keys.length}`] : ["LOCK.ACQUIRE"];
    words.push(...keys, this.owner, ...this.#lease(), ...this.#mode());
    if (wait > 0) words.push("WAIT", `${wait}`);
    if (keepPlace) words.push("KEEP", `${KEEP}`);
    return words;
  }

  /** An ephemeral grant is entered again, which binds it to the connection that carries this. */
  renew(key: string, token: number, lease?: number, mayEnter = true): string[] {
    const words = [key, this.owner, ...this.#lease(lease), "TOKEN", `${token}`];
    if (this.linger === undefined || !mayEnter) return ["LOCK.RENEW", ...words];
    return ["LOCK.ACQUIRE", ...words, ...this.#mode()];
  }

  /** Without a token, this also ends the owner's wait. */
  release(key: string, bar: boolean, token?: number, after = 0): string[] {
    const words = ["LOCK.RELEASE", key, this.owner, "HOLDS", "0"];
    if (token) words.push("TOKEN", `${token}`);
    if (after > 0) words.push("AFTER", `${Math.ceil(after)}`);
    if (bar) words.push("BAR", `${BAR}`);
    return words;
  }

  #lease(chosen = this.options.lease): string[] {
    return chosen ? [`${chosen}`] : [`${DEFAULT_LEASE}`, "CLAMP"];
  }

  #mode(): string[] {
    const { mode, permits, weight = 1 } = this.options;
    const words = ["HOLDS", "1"];
    if (permits) words.push("SHARED", "LIMIT", `${permits}`, "WEIGHT", `${weight}`);
    else if (mode === "shared") words.push("SHARED");
    if (this.linger !== undefined) words.push("EPHEMERAL", `${this.linger}`);
    return words;
  }
}
