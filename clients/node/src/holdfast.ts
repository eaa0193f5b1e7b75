import { ClosedError, LockBusyError, LockLostError, RefusedError } from "./errors.js";
import { messageOf, quoted, showsGrantGone } from "./errors.js";
import { Grant, type Granted } from "./grant.js";
import { Lease } from "./lease.js";
import { libraryOf, type RedisClient } from "./libraries/index.js";
import type { ClientOptions, LockOptions } from "./options.js";
import { checkLock, checkWatch, withDefaults } from "./options.js";
import { Binding } from "./pool.js";
import { Terms } from "./terms.js";
import { Call, type Command, Session } from "./session.js";
import { WaitQueue, Task } from "./task.js";

/** So many of a client's requests for one lock wait at the server. The rest queue in the client. */
const WAITERS_AT_SERVER = 8;
/** A server that was stopped runs an abandoned acquire when it goes on, however late. */
const WITHDRAW_FOR = 600_000;

type Names = string | readonly string[];
type Waiting = LockOptions & { ifAvailable?: false };
type Work<Given, Result> = (grant: Given) => Result | PromiseLike<Result>;

export interface Leader {
  token: number;
  owner: string;
}

/** Takes locks with the settings of an ioredis or node-redis client, on connections of its own. */
export class Holdfast implements AsyncDisposable {
  readonly #session: Session;
  readonly #queues = new Map<string, WaitQueue>();
  readonly #waits = new Set<Call>();
  readonly #held = new Set<Grant>();
  readonly #withdrawals = new Map<Call, Promise<unknown>>();
  #closing?: Promise<void>;

  constructor(client: RedisClient, options: ClientOptions = {}) {
    this.#session = new Session(libraryOf(client), withDefaults(options));
  }

  /** Runs `work` while holding the lock, and gives its result. Several names are taken at once. */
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
      await grant?.release().catch((failure) => this.#logUnreleased(grant.names, failure));
      throw error;
    }
    await grant?.release();
    return result;
  }

  /** Waits for the lock. Release the grant yourself, or declare it with `await using`. */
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

  /** Gives the lock's oldest holder, or `null`, and then each change. */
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

  /** Ends every wait, and tells every holder of a loss. Your Redis client stays open. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    const closed = new ClosedError("the client is closed");
    for (const call of this.#waits) call.cancel(closed);
    // Their work may still be running, so it is for the holders to release.
    for (const grant of this.#held) grant.lose(closed.message);
    // The cancelled waits begin their withdrawals meanwhile.
    await new Promise(setImmediate);
    const withdrawn = Promise.all(this.#withdrawals.values());
    await new Task().within(this.#session.settings.retryFor, withdrawn);
    for (const call of this.#withdrawals.keys()) call.cancel(closed);
    this.#session.close();
  }

  #beginWait(signal: AbortSignal | undefined): Call {
    if (this.#closing) throw new ClosedError("the client is closed");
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
    const command = { names, key: keys[0]!, words, waitUntil, binding };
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
      binding?.moveTo(undefined);
      if (call.mayHaveRun || (hasPlace && !(error instanceof RefusedError))) {
        this.#withdraw(terms, call.unanswered);
      }
      throw error;
    }
    binding?.moveTo(undefined);
    if (call.mayHaveRun || hasPlace) this.#withdraw(terms, call.unanswered);
    return null;
  }

  /** Gives up a request's place, and any grant that it was given unseen, in the background. */
  #withdraw(terms: Terms, bar: boolean): void {
    for (const key of terms.keys) {
      const call = new Call();
      const words = () => terms.release(key, bar);
      const withdrawal = this.#session
        .send(call, { names: terms.names, key, words, retryFor: WITHDRAW_FOR })
        .catch((error: unknown) => {
          if (!showsGrantGone(error)) this.#logUnreleased(terms.names, error);
        })
        .finally(() => this.#withdrawals.delete(call));
      this.#withdrawals.set(call, withdrawal);
    }
  }

  #logUnreleased(names: readonly string[], error: unknown): void {
    if (error instanceof LockLostError) return;
    const message = `${quoted(names)} may stay taken until its lease ends: ${messageOf(error)}`;
    this.#session.settings.log({ event: "failure", names, message });
  }
}
