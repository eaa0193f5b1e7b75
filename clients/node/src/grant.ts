import { codeOf, messageOf, quoted, showsGrantGone } from "./errors.js";
import { LockLostError, UnavailableError } from "./errors.js";
import { Lease, type Moment } from "./lease.js";
import { checkLock } from "./options.js";
import type { Binding } from "./pool.js";
import type { Terms } from "./terms.js";
import { Call, PATIENCE, type Session } from "./session.js";

/** The clocks are read at least this often, because a timer does not count a suspend. */
const LONGEST_NAP = 1000;
const LEAST_PATIENCE = 250;

/** @internal What the server replies for each key that it grants. */
export type Granted = [token: number, holds: number, ttl: number, waited: number];

/** @internal */
export interface Acquired {
  terms: Terms;
  tokens: number[];
  lease: Lease;
  binding: Binding | undefined;
  /** An earlier copy of the acquire may still arrive, so the release must bar it. */
  unanswered: boolean;
}

/** A lock that is held. It is renewed in the background until it is released or lost. */
export class Grant implements AsyncDisposable {
  readonly names: readonly string[];
  /** The name under which the server lists this grant. */
  readonly owner: string;
  /** The fencing token of each name. */
  readonly tokens: readonly number[];
  /** The fencing token of the first name. Send it with every write. */
  readonly token: number;

  readonly #session: Session;
  readonly #acquired: Acquired;
  readonly #held: Set<Grant>;
  readonly #receivedAt = performance.now();
  readonly #renewals = new Set<Call>();
  #lease: Lease;
  #timer?: NodeJS.Timeout;
  #controller?: AbortController;
  #loss?: LockLostError;
  #isGone = false;
  /** The last renewal, unless that succeeded. */
  #unrenewed?: Call;
  #releasing?: Promise<void>;

  /** @internal The grant is in `held` until it is released or lost. */
  constructor(session: Session, acquired: Acquired, held: Set<Grant>) {
    ({ names: this.names, owner: this.owner } = acquired.terms);
    this.tokens = acquired.tokens;
    this.token = acquired.tokens[0]!;
    this.#session = session;
    this.#acquired = acquired;
    this.#lease = acquired.lease;
    this.#held = held.add(this);
    if (acquired.binding && acquired.terms.linger === 0) {
      acquired.binding.onBreak = () => this.lose("its connection closed");
    }
    // The holder's first command need not wait for a timer to be set.
    process.nextTick(() => this.#keepWatch());
  }

  /**
   * Aborts, with a `LockLostError`, when the server says that the lock is gone, or when nine tenths of
   * the lease pass without a renewal. Code that blocks the event loop also blocks the renewals.
   * `aborted` and `throwIfAborted()` read the clock, so they are right even then.
   */
  get signal(): AbortSignal {
    if (!this.#controller) {
      const { signal } = (this.#controller = new AbortController());
      if (this.#loss) this.#controller.abort(this.#loss);
      // These read the clocks, so they are right even after the event loop was blocked.
      Object.defineProperty(signal, "aborted", { get: () => this.#checkLoss() !== undefined });
      signal.throwIfAborted = () => {
        if (this.#checkLoss()) throw this.#loss!;
      };
    }
    return this.#controller.signal;
  }

  /** For how many more milliseconds the server is sure to hold the lock. */
  get timeLeft(): number {
    return this.#isGone || this.#releasing ? 0 : Math.max(0, this.#lease.timeLeft);
  }

  /** @internal */
  get timeToLoss(): number {
    return this.#lease.timeToLoss;
  }

  /** Makes the lock last at least this long from now: by default, one lease. */
  async renew(lease?: number): Promise<void> {
    checkLock(this.names, { lease });
    await this.#renew(lease);
  }

  /**
   * Throws a `LockLostError` if the lock had been lost. After an `UnavailableError`, the release is
   * still resent in the background. A second call only waits for the first, and never throws.
   */
  release(): Promise<void> {
    if (this.#releasing) return this.#releasing.catch(() => {});
    this.#checkLoss();
    this.#stop();
    return (this.#releasing = this.#release());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** @internal A loss is final. */
  lose(why: string): void {
    if (this.#loss) return;
    const message = `lost the lock ${quoted(this.names)}: ${why}`;
    this.#loss = new LockLostError(message);
    this.#stop();
    this.#acquired.binding?.close();
    this.#session.settings.log({ event: "loss", names: this.names, message });
    this.#controller?.abort(this.#loss);
  }

  #stop(): void {
    this.#held.delete(this);
    clearTimeout(this.#timer);
    for (const call of this.#renewals) call.cancel(this.#whyOver());
  }

  #whyOver(): LockLostError {
    return this.#loss ?? new LockLostError(`the lock ${quoted(this.names)} was released`);
  }

  get #timeToMaxHold(): number {
    const { terms, lease: first } = this.#acquired;
    return terms.options.maxHold ? terms.options.maxHold - first.start.age : Infinity;
  }

  get #whyUnrenewed(): string {
    if (this.#unrenewed?.failure) return messageOf(this.#unrenewed.failure);
    if (this.#unrenewed) return "the server did not answer";
    const renews = this.#acquired.terms.options.autoRenew !== false;
    return renews ? "this process was paused or blocked" : "autoRenew is off";
  }

  #checkLoss(): LockLostError | undefined {
    if (!this.#held.has(this)) return this.#loss;
    if (this.#lease.timeToLoss <= 0) this.lose(`it was not renewed: ${this.#whyUnrenewed}`);
    else if (this.#timeToMaxHold <= 0) this.lose("it reached its maximum hold");
    return this.#loss;
  }

  /** Sleeps until a renewal or a loss is due, but at least for `pause` before a renewal. */
  #keepWatch(pause = 0): void {
    if (!this.#held.has(this)) return;
    const renews = this.#acquired.terms.options.autoRenew !== false;
    const canRenew = renews && this.#renewals.size === 0;
    const toRenewal = canRenew ? Math.max(pause, this.#lease.timeToRenewal) : Infinity;
    const nap = Math.min(LONGEST_NAP, toRenewal, this.#lease.timeToLoss, this.#timeToMaxHold);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#wake(canRenew), Math.max(1, nap));
    // A lock that is left to lapse is no reason for the process to stay.
    if (!renews) this.#timer.unref();
  }

  #wake(canRenew: boolean): void {
    if (this.#checkLoss()) return;
    if (!canRenew || this.#lease.timeToRenewal > 0) return this.#keepWatch();
    this.#renew(undefined, Infinity).catch((error: unknown) => {
      if (error instanceof LockLostError) return;
      const message = `could not renew ${quoted(this.names)}: ${messageOf(error)}`;
      this.#session.settings.log({ event: "failure", names: this.names, message });
    });
  }

  async #renew(length: number | undefined, retryFor?: number): Promise<void> {
    if (this.#checkLoss() || this.#releasing) throw this.#whyOver();
    const { names, tokens } = this;
    const { terms, binding } = this.#acquired;
    // A short lease must leave time to resend on another connection.
    const renewalPatience = Math.min(PATIENCE, Math.max(LEAST_PATIENCE, this.#lease.length / 4));
    const call = new Call();
    call.failure = this.#unrenewed?.failure;
    this.#renewals.add((this.#unrenewed = call));
    this.#keepWatch();
    try {
      const leases = [];
      let boundTo = binding?.connection;
      for (const [index, key] of terms.keys.entries()) {
        const send = (mayEnter: boolean) => {
          const words = () => terms.renew(key, tokens[index]!, length, mayEnter);
          const command = { names, key, words, retryFor, renewalPatience, binding };
          return this.#session.send(call, command) as Promise<number | Granted>;
        };
        const reply = await send(true).catch((error: unknown) => {
          // A full server refuses a re-entry, but not a renewal.
          if (codeOf(error) !== "OOM") throw error;
          boundTo = undefined;
          return send(false);
        });
        const ttl = Array.isArray(reply) ? reply[2] : reply;
        leases.push(new Lease(call.sentAt as Moment, ttl, terms.linger));
      }
      this.#checkLoss();
      call.throwIfCancelled();
      if (boundTo && boundTo === binding?.connection) binding.closeEarlier();
      [this.#lease, this.#unrenewed] = [Lease.shortest(leases), undefined];
    } catch (error) {
      call.throwIfCancelled();
      if (!showsGrantGone(error)) throw error;
      this.#isGone = true;
      this.lose(error.message);
      throw this.#whyOver();
    } finally {
      this.#renewals.delete(call);
      this.#keepWatch(this.#lease.length / 20);
    }
  }

  /** A lost lock is released too: the server may still hold it, or some of its keys. */
  async #release(): Promise<void> {
    const { terms, binding, unanswered } = this.#acquired;
    const minHoldEnd = this.#receivedAt + (terms.options.minHold ?? 0);
    const failures: unknown[] = [];
    const releases = terms.keys.map((key, index) => {
      const call = new Call();
      const words = () =>
        terms.release(key, unanswered, this.tokens[index], minHoldEnd - performance.now());
      const command = { names: this.names, key, words };
      return this.#session.send(call, command).catch((error: unknown) => {
        if (error instanceof UnavailableError) this.#session.releaseInBackground([command]);
        if (!showsGrantGone(error)) failures.push(error);
        else if (!call.mayHaveRun) this.lose(error.message);
      });
    });
    for (const release of releases) await release;
    binding?.close();
    if (this.#loss) throw this.#loss;
    if (failures.length > 0) throw failures[0];
  }
}
