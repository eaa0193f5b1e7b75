import { EventEmitter } from "node:events";
import { HoldfastError, LockBusyError } from "./errors.js";
import type { Grant } from "./grant.js";
import { Holdfast } from "./holdfast.js";
import type { RedisClient } from "./libraries/index.js";
import type { ClientOptions } from "./options.js";

export interface Settings {
  /** An acquire waits for `retryCount` times `retryDelay`, or for ever with -1. */
  readonly retryCount: number;
  readonly retryDelay: number;
  /** These three have no effect. */
  readonly retryJitter: number;
  readonly driftFactor: number;
  readonly automaticExtensionThreshold: number;
}

export interface ExecutionStats {
  readonly membershipSize: number;
  readonly quorumSize: number;
  readonly votesFor: Set<RedisClient>;
  readonly votesAgainst: Map<RedisClient, Error>;
}

export interface ExecutionResult {
  attempts: readonly Promise<ExecutionStats>[];
}

export type RedlockAbortSignal = AbortSignal & { error?: Error; token: number };
type Routine<T> = (signal: RedlockAbortSignal) => T | Promise<T>;

export class ResourceLockedError extends Error {
  override name = "ResourceLockedError";
}

export class ExecutionError extends Error {
  override name = "ExecutionError";

  constructor(
    message: string,
    readonly attempts: ExecutionResult["attempts"],
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export class Lock {
  readonly resources: string[];
  readonly value: string;
  /** The fencing token of the first resource. */
  readonly token: number;
  /** When the lock counts as lost, by `Date.now()`. */
  expiration: number;
  /** @internal */
  readonly grant: Grant;

  /** @internal */
  constructor(
    readonly redlock: Redlock,
    grant: Grant,
    readonly attempts: ExecutionResult["attempts"],
  ) {
    this.grant = grant;
    this.resources = [...grant.names];
    this.value = grant.owner;
    this.token = grant.token;
    this.expiration = Math.floor(Date.now() + grant.timeToLoss);
  }

  release(): Promise<ExecutionResult> {
    return this.redlock.release(this);
  }

  extend(duration: number): Promise<Lock> {
    return this.redlock.extend(this, duration);
  }
}

/**
 * The interface of redlock 5, on Holdfast. These differ:
 *
 * - Old and new locks cannot share a key.
 * - It takes exactly one client. One Holdfast group replaces the separate servers.
 * - An acquire waits in the queue, so `attempts` has one entry.
 * - A lock counts as lost when nine tenths of its duration have passed. `expiration` says when.
 * - `extend` never shortens a lock, and a second `release` does nothing.
 */
export class Redlock extends EventEmitter {
  readonly clients: Set<RedisClient>;
  readonly settings: Settings;
  readonly #client: RedisClient & { quit?(): Promise<unknown>; close?(): Promise<unknown> };
  readonly #locks: Holdfast;

  constructor(
    clients: Iterable<RedisClient>,
    settings?: Partial<Settings>,
    options?: ClientOptions,
  ) {
    super();
    this.clients = new Set(clients);
    const [client] = this.clients;
    if (!client || this.clients.size > 1) {
      throw new TypeError("give exactly one client: a Holdfast group replaces separate servers");
    }
    this.#client = client;
    this.#locks = new Holdfast(client, options);
    this.settings = {
      retryCount: settings?.retryCount ?? 10,
      retryDelay: settings?.retryDelay ?? 200,
      retryJitter: settings?.retryJitter ?? 100,
      driftFactor: settings?.driftFactor ?? 0.01,
      automaticExtensionThreshold: settings?.automaticExtensionThreshold ?? 500,
    };
    // As with redlock, nobody has to listen.
    this.on("error", () => {});
  }

  /** The lock is not renewed, unless you extend it. */
  async acquire(
    resources: string[],
    duration: number,
    settings?: Partial<Settings>,
  ): Promise<Lock> {
    const grant = await this.#acquire(resources, duration, settings, false);
    return new Lock(this, grant, this.#attempts());
  }

  /** Gives a new `Lock`, and the old one expires. */
  async extend(existing: Lock, duration: number): Promise<Lock> {
    checkDuration(duration);
    if (existing.expiration < Date.now()) {
      throw new ExecutionError("Cannot extend an already-expired lock.", []);
    }
    await existing.grant.renew(duration).catch(this.#fail);
    existing.expiration = 0;
    return new Lock(this, existing.grant, this.#attempts());
  }

  async release(lock: Lock): Promise<ExecutionResult> {
    lock.expiration = 0;
    await lock.grant.release().catch(this.#fail);
    return { attempts: this.#attempts() };
  }

  /** Renews the lock while the routine runs. */
  using<T>(resources: string[], duration: number, routine: Routine<T>): Promise<T>;
  using<T>(
    resources: string[],
    duration: number,
    settings: Partial<Settings>,
    routine: Routine<T>,
  ): Promise<T>;
  async using<T>(resources: string[], duration: number, ...rest: unknown[]): Promise<T> {
    const routine = rest.pop() as Routine<T>;
    if (typeof routine !== "function") throw new TypeError("the last argument must be a function");
    const grant = await this.#acquire(resources, duration, rest[0] as Partial<Settings>, true);
    const signal: RedlockAbortSignal = Object.assign(grant.signal, { token: grant.token });
    signal.addEventListener(
      "abort",
      () => (signal.error = this.#asRedlockError(signal.reason as Error)),
    );
    try {
      return await routine(signal);
    } finally {
      await grant.release().catch(this.#fail);
    }
  }

  /** As with redlock, this closes the Redis client too. */
  async quit(): Promise<void> {
    await this.#locks.close();
    await (this.#client.close ? this.#client.close() : this.#client.quit?.());
  }

  #acquire(
    resources: string[],
    lease: number,
    settings: Partial<Settings> | undefined,
    autoRenew: boolean,
  ): Promise<Grant> {
    checkDuration(lease);
    if (!Array.isArray(resources)) throw new TypeError("the resources must be an array");
    const retryCount = settings?.retryCount ?? this.settings.retryCount;
    const retryDelay = settings?.retryDelay ?? this.settings.retryDelay;
    const wait = retryCount === -1 ? Infinity : retryCount * retryDelay;
    return this.#locks.acquire(resources, { lease, wait, autoRenew }).catch(this.#fail);
  }

  /** One attempt, with one vote. */
  #attempts(against?: Error): ExecutionResult["attempts"] {
    const votesFor = new Set(against ? [] : this.clients);
    const votesAgainst = new Map(against && [[this.#client, against]]);
    return [Promise.resolve({ membershipSize: 1, quorumSize: 1, votesFor, votesAgainst })];
  }

  #asRedlockError(cause: Error): ExecutionError {
    const vote = cause instanceof LockBusyError ? new ResourceLockedError(cause.message) : cause;
    this.emit("error", vote);
    return new ExecutionError(cause.message, this.#attempts(vote), { cause });
  }

  readonly #fail = (error: unknown): never => {
    throw error instanceof HoldfastError ? this.#asRedlockError(error) : error;
  };
}

export default Redlock;

function checkDuration(duration: number): void {
  if (!Number.isInteger(duration)) {
    throw new TypeError("Duration must be an integer value in milliseconds.");
  }
}
