import { hostname } from "node:os";
import { inspect } from "node:util";

/** Times are in milliseconds, up to 366 days. */
export interface LockOptions {
  /** Readers are `"shared"`. The default is `"exclusive"`. */
  mode?: "exclusive" | "shared";
  /** How long to wait before a `LockBusyError`. The default is for ever. */
  wait?: number;
  /** Do not wait, and give `null` in place of a grant if the lock is taken. */
  ifAvailable?: boolean;
  /** Ends the wait. It has no effect once the lock is granted. */
  signal?: AbortSignal;
  /** How long the lock outlives its last renewal. The default is 60 s, or the server's limit if that is less. */
  lease?: number;
  /** With `false`, only `Grant.renew` renews the lease. */
  autoRenew?: boolean;
  /** Makes the lock a semaphore with this many permits, up to 100,000. It then has only one name. */
  permits?: number;
  /** How many of the permits to take. The default is 1. */
  weight?: number;
  /** Keep others out for this long from the grant, even after the release. */
  minHold?: number;
  /** Stop renewing this long after the grant, and report a loss. */
  maxHold?: number;
  /** Give the lock a connection of its own, and free it one `linger` after that closes, as in a crash. */
  ephemeral?: boolean;
  /**
   * The default is 10 s. An outage of more than half of it can lose the lock. With 0, the holder may
   * hear of a loss too late, so only tokens protect the work.
   */
  linger?: number;
}

export interface ClientOptions {
  /** What owners start with. The default is `HOST:PID`. */
  label?: string;
  /**
   * For how many milliseconds a failed call is resent, even if its `wait` is shorter. The default is
   * 5,000. Raise it if a failover can take longer.
   */
  retryFor?: number;
  /**
   * How many connections to one server may wait for locks. The default is 64. More waiters take turns,
   * and may get a free lock about a second late.
   */
  waitConnections?: number;
  /** Gets resends, losses and failures in the background. By default they go to `console.warn`. */
  log?: (record: LogRecord) => void;
}

export interface LogRecord {
  event: "resend" | "loss" | "failure";
  message: string;
  names: readonly string[];
  /** For a resend, the code of the server's error, if there was a reply. */
  code?: string;
}

type Rule = [expected: string, accepts: (value: unknown) => boolean];

/** The server's limit on every time. */
const YEAR = 366 * 86_400_000;

const ofType = (type: string): Rule => [`a ${type}`, (value) => typeof value === type];
const whole = (least: number, most: number): Rule => [
  `a whole number from ${least} to ${most}`,
  (value) => Number.isInteger(value) && Number(value) >= least && Number(value) <= most,
];
const TIMEOUT: Rule = ["a number of 0 or more", (value) => typeof value === "number" && value >= 0];

const LOCK_RULES: Record<keyof LockOptions, Rule> = {
  mode: ['"exclusive" or "shared"', (value) => value === "exclusive" || value === "shared"],
  wait: TIMEOUT,
  ifAvailable: ofType("boolean"),
  signal: ["an AbortSignal", (value) => "aborted" in Object(value)],
  lease: whole(1, YEAR),
  autoRenew: ofType("boolean"),
  permits: whole(1, 100_000),
  weight: whole(1, 100_000),
  minHold: whole(0, YEAR),
  maxHold: whole(1, YEAR),
  ephemeral: ofType("boolean"),
  linger: whole(0, YEAR),
};

const CLIENT_RULES: Record<keyof ClientOptions, Rule> = {
  label: [
    "a string of at most 475 bytes",
    (value) => typeof value === "string" && Buffer.byteLength(value) <= 475,
  ],
  retryFor: TIMEOUT,
  waitConnections: whole(1, 100_000),
  log: ofType("function"),
};

function demand(condition: unknown, message: string): void {
  if (!condition) throw new TypeError(message);
}

function check(options: unknown, rules: Record<string, Rule>): void {
  demand(typeof options === "object" && options, "the options must be an object");
  for (const name of Object.keys(options as object)) {
    const value = (options as Record<string, unknown>)[name];
    if (!Object.hasOwn(rules, name)) {
      throw new TypeError(`${inspect(name)} is not one of ${Object.keys(rules).join(", ")}`);
    }
    const [expected, accepts] = rules[name]!;
    if (value !== undefined && !accepts(value)) {
      throw new TypeError(`${name} must be ${expected}, not ${inspect(value)}`);
    }
  }
}

export function checkLock(names: readonly unknown[], options: LockOptions): void {
  const areNames = names.length > 0 && names.every((name) => typeof name === "string" && name);
  demand(areNames, "a lock needs a name, or an array of names: strings that are not empty");
  check(options, LOCK_RULES);
  const { mode, wait, ifAvailable, permits, weight, ephemeral, linger } = options;
  demand(!(ifAvailable && wait), "ifAvailable does not wait, so it cannot go with wait");
  demand(!weight || weight <= (permits ?? 0), "weight needs at least as many permits");
  demand(!permits || mode !== "exclusive", "a lock with permits is not exclusive");
  demand(!permits || names.length === 1, "a lock with permits has only one name");
  demand(ephemeral || linger === undefined, "linger needs ephemeral: true");
}

export function checkWatch(name: unknown, options: { signal?: AbortSignal }): void {
  checkLock([name], {});
  check(options, { signal: LOCK_RULES.signal });
}

export function withDefaults(options: ClientOptions): Required<ClientOptions> {
  check(options, CLIENT_RULES);
  const log = options.log ?? consoleLog();
  return {
    label: options.label ?? `${hostname()}:${process.pid}`,
    retryFor: options.retryFor ?? 5000,
    waitConnections: options.waitConnections ?? 64,
    log(record) {
      try {
        log(record);
      } catch (error) {
        console.warn(`holdfast: ${record.message}, and the log failed:`, error);
      }
    },
  };
}

/** An outage makes every call resend, so a resend is shown once a second for each name. */
function consoleLog(): (record: LogRecord) => void {
  const shown = new Set<string | undefined>();
  return ({ event, message, names }) => {
    if (event === "resend") {
      if (shown.has(names[0]) || shown.size >= 10) return;
      if (shown.size === 0) setTimeout(() => shown.clear(), 1000).unref();
      shown.add(names[0]);
    }
    console.warn(`holdfast: ${message}`);
  };
}
