import { ClosedError, LockLostError, RefusedError, UnavailableError } from "./errors.js";
import { codeOf, messageOf, quoted, showsGrantGone } from "./errors.js";
import { Moment } from "./lease.js";
import type { Connection, Library, PrimaryOf } from "./libraries/library.js";
import type { ClientOptions } from "./options.js";
import { type Binding, Pool } from "./pool.js";
import { LATE, Task } from "./task.js";

/** A connection counts as silent when a reply is this late. The server keeps a place for 2 s. */
export const PATIENCE = 1500;
/** Opening a connection, or finding the primaries, may have to pass over a silent server. */
const CONNECT_PATIENCE = 3000;
const TRIM_INTERVAL = 30_000;
const MOST_REDIRECTIONS = 5;
/** A release that nobody waits for is resent this long. A stopped server may run an acquire that late. */
const BACKGROUND_RETRY = 600_000;

const MAY_HAVE_RUN = new Set([undefined, "UNCONFIRMED", "UNBLOCKED"]);
const TRANSIENT = new Set([
  ...MAY_HAVE_RUN,
  ..."NOQUORUM READONLY LOADING BUSY TRYAGAIN CLUSTERDOWN MASTERDOWN NOREPLICAS".split(" "),
]);

/** A task that sends commands, and what it knows of their fate. */
export class Call extends Task {
  /** When the last command was sent. */
  sentAt?: Moment;
  /** A command failed, but may have taken effect. */
  mayHaveRun = false;
  /** A command got no reply, so it may still be on its way. */
  unanswered = false;
  /** Why the last command failed. The server's own words outlast a silence that follows them. */
  failure?: unknown;
  /** With `Command.keepsUnanswered`, the last connection that gave no reply. It is still open. */
  silent?: Connection;
}

export interface Command {
  /** The lock's names, for messages. */
  names: readonly string[];
  /** The key that decides which server gets the command. */
  key: string;
  /** Makes each copy. It may block for `wait` ms, and `more` says that this is not the last slice. */
  words(wait: number, more: boolean): string[];
  waitUntil?: number;
  /** By default, a command is resent for `retryFor`, or while it may wait. */
  retryFor?: number;
  /** Only a renewal has this: how late its reply may be. */
  renewalPatience?: number;
  binding?: Binding;
  /** The caller closes a connection that gave no reply. See `Call.silent`. */
  keepsUnanswered?: boolean;
}

/** Sends commands to the present primary, again and again until one is answered. */
export class Session {
  readonly #pools = new Map<string, Pool>();
  readonly #trimmer = setInterval(() => this.#trim(), TRIM_INTERVAL).unref();
  readonly #background = new Map<Call, Promise<unknown>>();
  #primaryOf?: PrimaryOf;
  #discovery?: Promise<void>;
  #closed = false;

  constructor(
    readonly library: Library,
    readonly settings: Required<ClientOptions>,
  ) {}

  async send(call: Call, command: Command): Promise<unknown> {
    const { names, waitUntil = 0, retryFor = this.settings.retryFor } = command;
    const giveUpAt = Math.max(waitUntil, performance.now() + retryFor);
    for (let failures = 0; ; failures++) {
      try {
        if (failures > 0 || !this.#primaryOf) await this.#findPrimaries(call);
        return await this.#follow(call, command, giveUpAt, failures > 0);
      } catch (error) {
        call.throwIfCancelled();
        const code = codeOf(error);
        if (code || !codeOf(call.failure)) call.failure = error;
        const isRedirection = this.library.redirect && (code === "MOVED" || code === "ASK");
        if (code && !TRANSIENT.has(code) && !isRedirection) throw new RefusedError(code, error);
        const problem = `${quoted(names)}: ${messageOf(error)}`;
        const timeLeft = giveUpAt - performance.now();
        if (timeLeft <= 0) throw new UnavailableError(`gave up a call for ${problem}`);
        this.settings.log({ event: "resend", names, code, message: `resending for ${problem}` });
        const pause = Math.min(10 * 2 ** failures, 250) * (0.5 + Math.random() / 2);
        await call.within(Math.min(pause, timeLeft));
      }
    }
  }

  /**
   * Resends each release in turn until a server confirms it. Meanwhile the process stays alive.
   * They share one time limit, and end at the first that fails.
   */
  releaseInBackground(releases: Command[]): void {
    if (this.#closed) return;
    const call = new Call();
    const giveUpAt = performance.now() + BACKGROUND_RETRY;
    const sendEach = async () => {
      for (const release of releases) {
        try {
          await this.send(call, { ...release, retryFor: giveUpAt - performance.now() });
        } catch (error) {
          if (showsGrantGone(error)) continue;
          this.logUnreleased(release.names, error);
          break;
        }
      }
      this.#background.delete(call);
    };
    this.#background.set(call, sendEach());
  }

  logUnreleased(names: readonly string[], error: unknown): void {
    if (error instanceof LockLostError) return;
    const message = `${quoted(names)} may stay taken until its lease ends: ${messageOf(error)}`;
    this.settings.log({ event: "failure", names, message });
  }

  /** A late release still works after this, on a connection that is then closed. */
  async close(): Promise<void> {
    await new Task().within(this.settings.retryFor, Promise.all(this.#background.values()));
    for (const call of this.#background.keys()) call.cancel(new ClosedError());
    this.#closed = true;
    clearInterval(this.#trimmer);
    this.#trim(Infinity);
  }

  #trim(count?: number): void {
    for (const pool of this.#pools.values()) pool.trim(count);
  }

  /** Has the library find the primaries. Callers share a search, and its result for a moment. */
  #discover(): Promise<void> {
    return (this.#discovery ??= this.library
      .discover()
      .then((primaryOf) => void (this.#primaryOf = primaryOf))
      .finally(() => setTimeout(() => (this.#discovery = undefined), 100).unref()));
  }

  /** If the search fails, what was known before may still be right. */
  async #findPrimaries(call: Call): Promise<void> {
    try {
      await inTime(call, CONNECT_PATIENCE, this.#discover());
    } catch (error) {
      if (!this.#primaryOf) throw error;
    }
  }

  /** Sends the command once, and follows a cluster's redirections. */
  async #follow(call: Call, command: Command, giveUpAt: number, isResend: boolean) {
    let address = this.#primaryOf!(command.key);
    let bound = isResend ? undefined : command.binding?.connection;
    let asking = false;
    for (let redirections = 0; ; redirections++) {
      try {
        return await this.#attempt(call, command, giveUpAt, address, asking, bound);
      } catch (error) {
        const [, code, target] = /^(MOVED|ASK) \d+ (\S+)$/.exec(messageOf(error)) ?? [];
        if (!target || !this.library.redirect || redirections === MOST_REDIRECTIONS) throw error;
        [address, asking, bound] = [this.library.redirect(target), code === "ASK", undefined];
        if (!asking) this.#discover().catch(() => {});
      }
    }
  }

  /** Sends the command to one server. */
  async #attempt(
    call: Call,
    command: Command,
    giveUpAt: number,
    address: string,
    asking: boolean,
    bound: Connection | undefined,
  ): Promise<unknown> {
    const { waitUntil = 0, renewalPatience, binding } = command;
    let pool = this.#pools.get(address);
    if (!pool) this.#pools.set(address, (pool = new Pool(this.settings.waitConnections)));

    // If a crowd has every connection for waits, a newcomer first tries without one.
    const waits =
      waitUntil > performance.now() &&
      (pool.waits.tryEnter() || (call.sentAt && (await pool.waits.enter(call, waitUntil))));
    const queue = waits ? pool.waits : renewalPatience ? pool.renewals : pool.calls;
    if (!waits && !queue.tryEnter() && !(await queue.enter(call, giveUpAt))) {
      throw new Error("earlier calls took all of the time");
    }

    let connection = bound?.isOpen() ? bound : pool.take();
    let sent = false;
    try {
      if (!connection) {
        call.throwIfCancelled();
        connection = this.library.connect(address);
        await inTime(call, CONNECT_PATIENCE, connection.ready);
      }
      if (asking) await inTime(call, PATIENCE, connection.send(["ASKING"]));
      call.throwIfCancelled();
      const waitLeft = waits ? Math.max(0, waitUntil - performance.now()) : 0;
      const wait = Math.ceil(Math.min(waitLeft, pool.slice));
      call.sentAt = new Moment();
      sent = true;
      const replied = connection.send(command.words(wait, wait < waitLeft));
      const reply = await call.within(wait + (renewalPatience ?? PATIENCE), replied);
      if (reply === LATE) throw new Error("the server did not answer");
      call.throwIfCancelled();
      if (binding && reply !== null) binding.moveTo(connection);
      else pool.put(connection);
      return reply;
    } catch (error) {
      const code = call.isCancelled ? undefined : codeOf(error);
      call.unanswered ||= sent && !code;
      call.mayHaveRun ||= sent && MAY_HAVE_RUN.has(code);
      const isSound = sent && !TRANSIENT.has(code);
      if (!connection || binding?.has(connection)) {
        // There is no connection, or the grant may be bound to it.
      } else if (isSound) {
        pool.put(connection);
      } else if (code === "UNCONFIRMED" && binding?.connection) {
        // The renewal has run, and has bound its key to this connection.
        binding.moveTo(connection);
      } else if (sent && !code && command.keepsUnanswered) {
        call.silent?.close();
        call.silent = connection;
      } else {
        connection.close();
      }
      // The idle connections may be just as dead, or lead to the same deposed primary.
      if (!isSound && !call.isCancelled) pool.trim(Infinity);
      throw error;
    } finally {
      queue.leave();
      if (this.#closed) pool.trim(Infinity);
    }
  }
}

async function inTime<T>(call: Call, ms: number, promise: Promise<T>): Promise<void> {
  if ((await call.within(ms, promise)) === LATE) throw new Error("no server answered");
}
