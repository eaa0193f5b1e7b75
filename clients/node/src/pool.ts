import type { Connection } from "./libraries/library.js";
import { KEEP } from "./terms.js";
import { WaitQueue } from "./task.js";

/** A wait is sent in slices of this long, so that a silent connection is noticed. */
const SLICE = 2000;
const SHORTEST_SLICE = 50;

/**
 * The connections to one server. Each carries one command at a time. Waits, renewals and other
 * calls have a share each, so that none can starve another.
 */
export class Pool {
  readonly waits: WaitQueue;
  readonly renewals = new WaitQueue(8);
  readonly calls = new WaitQueue(8);
  readonly #idle: Connection[] = [];
  /** How many at the bottom of `#idle` have not been taken since the last `trim`. */
  #unused = 0;

  constructor(waitConnections: number) {
    this.waits = new WaitQueue(waitConnections);
  }

  /** A crowd takes turns, in slices so short that each is back while its place is kept. */
  get slice(): number {
    const { size, demand } = this.waits;
    return demand < size ? SLICE : Math.max(SHORTEST_SLICE, (0.8 * KEEP * size) / demand);
  }

  take(): Connection | undefined {
    let connection;
    do connection = this.#idle.pop();
    while (connection && !connection.isOpen());
    this.#unused = Math.min(this.#unused, this.#idle.length);
    return connection;
  }

  put(connection: Connection): void {
    this.#idle.push(connection);
  }

  /** Closes idle connections: by default, those that nothing has needed since the last time. */
  trim(count = this.#unused): void {
    for (const connection of this.#idle.splice(0, count)) connection.close();
    this.#unused = this.#idle.length;
  }
}

/** An ephemeral grant's own connection. To close one that a key is bound to cuts the grant short. */
export class Binding {
  connection?: Connection;
  /** Called if the connection breaks. */
  onBreak?: () => void;
  /** Some of the keys may still be bound to these. */
  readonly #earlier = new Set<Connection>();

  /** Takes a connection to which the server may have bound a key. */
  moveTo(next: Connection): void {
    if (next === this.connection) return;
    if (this.connection) this.#earlier.add(this.connection);
    this.#earlier.delete(next);
    this.connection = next;
    void next.ended.then(() => this.connection === next && this.onBreak?.());
  }

  has(connection: Connection): boolean {
    return connection === this.connection || this.#earlier.has(connection);
  }

  /** For when every key is bound to the newest connection. */
  closeEarlier(): void {
    for (const connection of this.#earlier) connection.close();
    this.#earlier.clear();
  }

  close(): void {
    const { connection } = this;
    this.connection = undefined;
    connection?.close();
    this.closeEarlier();
  }
}
