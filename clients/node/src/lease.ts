/** A time on two clocks. The monotonic one stops while the machine sleeps, and the other can step. */
export class Moment {
  constructor(
    readonly monotonic = performance.now(),
    // Date.now() rounds down.
    readonly wall = Date.now() + 1,
  ) {}

  /** The time since then, by the clock that says more. */
  get age(): number {
    return Math.max(performance.now() - this.monotonic, Date.now() - this.wall);
  }

  /** That much later, but not in the future. */
  plus(ms: number): Moment {
    const passed = Math.min(ms, performance.now() - this.monotonic);
    return new Moment(this.monotonic + passed, this.wall + passed);
  }
}

/** A span of time in which the server is sure to hold a grant. See docs/commands.md#leases. */
export class Lease {
  readonly length: number;

  constructor(
    readonly start: Moment,
    ttl: number,
    linger: number | undefined,
  ) {
    // An ephemeral grant's connection may have closed just after its last reply.
    this.length = Math.min(ttl, linger || Infinity) - 1;
  }

  get timeLeft(): number {
    return this.length - this.start.age;
  }

  get timeToRenewal(): number {
    return this.length / 3 - this.start.age;
  }

  /** The last tenth is for the holder to stop in. */
  get timeToLoss(): number {
    return this.length * 0.9 - this.start.age;
  }

  static shortest(leases: Lease[]): Lease {
    return leases.reduce((one, other) => (other.timeLeft < one.timeLeft ? other : one));
  }
}
