import { ClosedError, LockBusyError, LockLostError, quoted, RefusedError } from "./errors.js";
import { Grant, type Granted } from "./grant.js";
import { Lease } from "./lease.js";
import { libraryOf, type RedisClient } from "./libraries/index.js";
import type { ClientOptions, LockOptions } from "./options.js";
import { checkLock, checkWatch, withDefaults } from "./options.js";
import { Binding } from "./pool.js";
import { Terms } from "./terms.js";
import { Call, type Command, Session } from "./session.js";
import { WaitQueue } from "./task.js";

/** So many of a client's requests for one lock wait at the server. The rest queue in the client. */
const WAITERS_AT_SERVER = 8;

type Names = string | readonly string[];
type Waiting = LockOptions & { ifAvailable?: false };
type Work<Given, Result> = (grant: Given) => Result | PromiseLike<Result>;

/** The oldest holder of a lock. */
export interface Leader {
  token: number;
  owner: string;
}

/**
 * Takes locks on one server, Sentinel or Cluster. Make one for the application.
 *
 * It uses the address, TLS options, credentials, database and `keyPrefix` of an ioredis or node-redis
 * client, on connections of its own. So a wait never delays your commands, and your timeouts, retries
 * and cache do not apply. Your client need not be connected.
 *
 * - The database is the one that your client has selected at the first lock. It then stays.
 * - List all of your Sentinels. The locks ask only those.
 * - A wait, a watch and a lock that is being renewed keep the process alive. Idle connections do not.
 * - So does a release that no server has confirmed, for up to ten minutes or until `close` ends.
 */
export class Holdfast implements AsyncDisposable {
  readonly #session: Session;
  readonly #queues = new Map<string, WaitQueue>();
  readonly #waits = new Set<Call>();
  readonly #held = new Set<Grant>();
  #closing?: Promise<void>;

  constructor(client: RedisClient, options: ClientOptions = {}) {
    this.#session = new Session(libraryOf(client), withDefaults(options));
  }

  /**
   * Acquires the lock, runs `work`, releases the lock, and gives the result of `work`. If the lock
   * was lost, it throws a `LockLostError`. If `work` throws, its own error gets through.
   */
  request<T>(name: Names, work: Work<Grant, T>): Promise<T>;
  request<T>(name: Names, options: Waiting, work: Work<Grant, T>): Promise<T>;
  request<T>(name: Names, options: LockOptions, work: Work<Grant | null, T>): Promise<T>;
  async request<T>(name: Names, ...rest: unknown[]): Promise<T> {
    const work = rest.pop() as Work<Grant | null, T>;
    if (typeof work !== "function") throw new TypeError("the last argument must be a function");
    const grant = await this.acquire(name, rest[0] as LockOptions | undefined);
    let result;
    try {
      result = await work(grant);
    } catch (error) {
      await grant?.release().catch((failure) => this.#session.logUnreleased(grant.names, failure));
      throw error;
    }
    await grant?.release();
    return result;
  }

  /**
   * Waits for the lock. Release the grant yourself, or declare it with `await using`.
   *
   * Up to 1,000 names are taken all at once. In a Cluster, they need one hash tag. A lock is not
   * reentrant: a nested request for the same name waits for the outer one.
   */
  acquire(name: Names, options?: Waiting): Promise<Grant>;
  acquire(name: Names, options?: LockOptions): Promise<Grant | null>;
  async acquire(name: Names, options: LockOptions = {}): Promise<Grant | null> {
    const names = Array.isArray(name) ? [...(name as string[])] : [name as string];
    checkLock(names, options);
    const { signal, ifAvailable, wait = ifAvailable ? 0 : Infinity } = options;
    const { settings, library } = this.#session;
    const terms = new Terms(names, { ...options }, settings.label, library.keyPrefix);
    const waitUntil = performance.now() + wait;

    const call = this.#beginWait(signal);
    const lock = names.join();
    let queue = this.#queues.get(lock);
    if (!queue) this.#queues.set(lock, (queue = new WaitQueue(WAITERS_AT_SERVER)));
    let entered = false;
    try {
      // One whose time runs out in this queue still asks once, to learn why.
      entered = queue.tryEnter() || (await queue.enter(call, waitUntil));
      const grant = await this.#ask(call, terms, waitUntil);
      if (grant || ifAvailable) return grant;
      throw new LockBusyError(`the lock ${quoted(names)} is taken`);
    } finally {
      if (entered) queue.leave();
      if (queue.demand === 0 && this.#queues.get(lock) === queue) this.#queues.delete(lock);
      this.#endWait(call, signal);
    }
  }

  /** Gives the lock's oldest holder, or `null`, and then each change. It lasts through failovers. */
  async *watch(
    name: string,
    options: { signal?: AbortSignal } = {},
  ): AsyncGenerator<Leader | null> {
    checkWatch(name, options);
    const key = this.#session.library.keyPrefix + name;
    let seen: number | undefined;
    const words = (wait: number) =>
      seen === undefined
        ? ["LOCK.OBSERVE", key]
        : ["LOCK.OBSERVE", key, "WAIT", `${wait}`, "SEEN", `${seen}`];
    const command = { names: [name], key, words, waitUntil: Infinity };
    const call = this.#beginWait(options.signal);
    try {
      for (;;) {
        const [token, owner] = (await this.#session.send(call, command)) as [number, string];
        if (token === seen) continue;
        seen = token;
        yield token ? { token, owner } : null;
      }
    } finally {
      this.#endWait(call, options.signal);
    }
  }

  /**
   * Ends every wait, stops every renewal, and aborts the holders' signals. Each holder must still
   * release. Your Redis client stays open.
   */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    const closed = new ClosedError();
    for (const call of this.#waits) call.cancel(closed);
    // Their work may still be running, so it is for the holders to release.
    for (const grant of this.#held) grant.lose(closed.message);
    // The cancelled waits begin their withdrawals meanwhile.
    await new Promise(setImmediate);
    await this.#session.close();
  }

  #beginWait(signal: AbortSignal | undefined): Call {
    if (this.#closing) throw new ClosedError();
    const call = new Call();
    if (signal) call.follow(signal);
    this.#waits.add(call);
    return call;
  }

  #endWait(call: Call, signal: AbortSignal | undefined): void {
    if (signal) call.unfollow(signal);
    this.#waits.delete(call);
  }

  /** Asks in slices until the lock is granted, or gives `null` once the time is up. */
  async #ask(call: Call, terms: Terms, waitUntil: number): Promise<Grant | null> {
    const { names, keys, linger } = terms;
    const binding = linger === undefined ? undefined : new Binding();
    let hasPlace = false;
    const words: Command["words"] = (wait, more) => {
      if (wait > 0) hasPlace = more;
      return terms.acquire(wait, more);
    };
    const command = { names, key: keys[0]!, words, waitUntil, binding, keepsUnanswered: true };
    let lateGrants = 0;
    try {
      do {
        const reply = await this.#session.send(call, command);
        if (reply === null) continue;
        const granted = (keys.length > 1 ? reply : [reply]) as Granted[];
        const lease = Lease.shortest(
          granted.map(([, , ttl, waited]) => new Lease(call.sentAt!.plus(waited), ttl, linger)),
        );
        if (lease.timeToLoss > 0 && !call.isCancelled) {
          const tokens = granted.map(([token]) => token);
          const { unanswered } = call;
          call.silent?.close();
          return new Grant(
            this.#session,
            { terms, tokens, lease, binding, unanswered },
            this.#held,
          );
        }
        call.mayHaveRun = true;
        call.throwIfCancelled();
        // The process may have been paused. Asking again renews the grant, or queues for a new one.
        if (++lateGrants > 1 || performance.now() >= waitUntil) {
          throw new LockLostError(`the lease of ${quoted(names)} ran out before its grant arrived`);
        }
      } while (performance.now() < waitUntil);
    } catch (error) {
      binding?.close();
      if (call.mayHaveRun || (hasPlace && !(error instanceof RefusedError))) {
        await this.#withdraw(call, terms);
      }
      throw error;
    }
    binding?.close();
    if (call.mayHaveRun || hasPlace) await this.#withdraw(call, terms);
    return null;
  }

  /** Gives up a request's place, and any grant that it was given unseen. It waits for no server. */
  async #withdraw({ unanswered, silent }: Call, terms: Terms): Promise<void> {
    const { names, keys } = terms;
    this.#session.releaseInBackground(
      keys.map((key) => ({ names, key, words: () => terms.release(key, unanswered) })),
    );
    // A stopped server runs these right after the acquire, even if this process has exited by then.
    await silent?.closeAfter(terms.undo());
  }
}
