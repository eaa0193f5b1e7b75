package io.holdfast;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;

/** Spans are nanoseconds, and times are those of {@link System#nanoTime}. */
final class Clock {
  static final long MILLISECOND = 1_000_000;
  static final long SECOND = 1000 * MILLISECOND;
  static final long FOREVER = Duration.ofDays(20 * 366).toNanos();

  /** The longest lease and linger that the server takes. */
  static final long LONGEST = Duration.ofDays(366).toNanos();

  private Clock() {}

  static long in(long span) {
    return System.nanoTime() + span;
  }

  /** The span from now, or 0 if the time has passed. */
  static long until(long time) {
    return Math.max(0, time - System.nanoTime());
  }

  /** When a wait that starts now ends. */
  static long endOf(Duration wait) {
    return in(
        Math.max(0, Math.min(NANOSECONDS.convert(requireNonNull(wait, "the wait")), FOREVER)));
  }

  static long span(String what, Duration value, long least) {
    long nanos = NANOSECONDS.convert(requireNonNull(value, what));
    if (nanos < least || nanos > LONGEST) {
      throw new IllegalArgumentException(
          what + " must be from " + millis(least) + " ms to 366 days, not " + value);
    }
    return nanos;
  }

  /** Whole milliseconds, rounded up, as a command's argument. */
  static String millis(long span) {
    return Long.toString((span + MILLISECOND - 1) / MILLISECOND);
  }
}
