package io.holdfast;

/**
 * A span for which the server is sure to hold a grant. It runs on two clocks, because the monotonic
 * one stands still while the machine is suspended, and the wall clock can be set back.
 */
final class Lease {
  final long length;
  private final long start;
  private final long wallStartMillis;

  /** One that starts now. */
  Lease(long length) {
    // The wall clock rounds down.
    this(System.nanoTime(), System.currentTimeMillis() + 1, length);
  }

  private Lease(long start, long wallStartMillis, long length) {
    this.start = start;
    this.wallStartMillis = wallStartMillis;
    this.length = length;
  }

  /** One that starts {@code delay} after this one, but not in the future. */
  Lease after(long delay, long length) {
    long passed = Math.min(delay, System.nanoTime() - start);
    return new Lease(start + passed, wallStartMillis + passed / Clock.MILLISECOND, length);
  }

  /** The time at which it ends, by the clock that says sooner. */
  long end() {
    long now = System.nanoTime();
    return now + leftAt(now);
  }

  long timeLeft() {
    return Math.max(0, leftAt(System.nanoTime()));
  }

  private long leftAt(long now) {
    long wallAge = (System.currentTimeMillis() - wallStartMillis) * Clock.MILLISECOND;
    // The server's times are whole milliseconds.
    return length - Clock.MILLISECOND - Math.max(now - start, wallAge);
  }
}
