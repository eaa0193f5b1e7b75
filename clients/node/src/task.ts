/** What `Task.within` gives when the time runs out. */
export const LATE = Symbol("late");

/** `setTimeout` fires at once for anything longer. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** A signal gets one listener for all of its tasks, because Node warns of more than ten. */
const followers = new WeakMap<AbortSignal, Set<Task>>();

function cancelFollowers(this: AbortSignal): void {
  followers.get(this)?.forEach((task) => task.cancel(this.reason as Error));
}

/** Work that waits for one thing at a time, and can be cancelled. An AbortController costs more. */
export class Task {
  #cancelled?: { reason: Error };
  #interrupt?: (reason: Error) => void;

  get isCancelled(): boolean {
    return this.#cancelled !== undefined;
  }

  cancel(reason: Error): void {
    this.#cancelled ??= { reason };
    this.#interrupt?.(reason);
  }

  throwIfCancelled(): void {
    if (this.#cancelled) throw this.#cancelled.reason;
  }

  follow(signal: AbortSignal): void {
    signal.throwIfAborted();
    followers.set(signal, (followers.get(signal) ?? new Set<Task>()).add(this));
    signal.addEventListener("abort", cancelFollowers);
  }

  unfollow(signal: AbortSignal): void {
    const tasks = followers.get(signal);
    tasks?.delete(this);
    if (!tasks?.size) signal.removeEventListener("abort", cancelFollowers);
  }

  /** Waits for the promise, but no longer than `ms`. Without a promise, it pauses. */
  within<T>(ms: number, promise?: Promise<T>): Promise<T | typeof LATE> {
    return new Promise((resolve, reject) => {
      // After a blocked event loop, timers run first. The reply may be waiting to be read.
      const timer = setTimeout(() => setImmediate(resolve, LATE), Math.min(ms, LONGEST_TIMER));
      // Tidying up can wait until the caller has sent its next command.
      const succeed = (value: T) => (process.nextTick(clearTimeout, timer), resolve(value));
      const fail = (reason: Error) => (clearTimeout(timer), reject(reason));
      promise?.then(succeed, fail);
      this.#interrupt = fail;
      if (this.#cancelled) fail(this.#cancelled.reason);
    });
  }
}

/** Lets a number of tasks in at once, in order of arrival. */
export class WaitQueue {
  #inside = 0;
  readonly #queue = new Set<() => void>();

  constructor(readonly size: number) {}

  /** How many are inside or queued. */
  get demand(): number {
    return this.#inside + this.#queue.size;
  }

  tryEnter(): boolean {
    if (this.#inside === this.size) return false;
    this.#inside++;
    return true;
  }

  /** Gives false if there was no room by that time. */
  async enter(task: Task, until: number): Promise<boolean> {
    if (this.tryEnter()) return true;
    let admit!: () => void;
    const admitted = new Promise<void>((resolve) => this.#queue.add((admit = resolve)));
    try {
      while (this.#queue.has(admit) && performance.now() < until) {
        await task.within(until - performance.now(), admitted);
      }
    } catch (reason) {
      if (!this.#queue.delete(admit)) this.leave();
      throw reason;
    }
    return !this.#queue.delete(admit);
  }

  leave(): void {
    if (this.#queue.size === 0) return void this.#inside--;
    const [next] = this.#queue;
    this.#queue.delete(next!);
    next!();
  }
}
