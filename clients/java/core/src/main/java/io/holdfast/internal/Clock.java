package io.holdfast.internal;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;

/** Times and spans are nanoseconds. Times start near 0, so that they can be compared and added. */
public final class Clock {
  public static final long MILLISECOND = 1_000_000;
  public static final long SECOND = 1000 * MILLISECOND;
  public static final long FOREVER = Duration.ofDays(20 * 366).toNanos();

  private static final long ORIGIN = System.nanoTime();

  private Clock() {}

  public static long now() {
    return System.nanoTime() - ORIGIN;
  }

  /** The span from now, or 0 if the time has passed. */
  public static long until(long time) {
    return Math.max(0, time - now());
  }

  public static long toNanoTime(long time) {
    return time + ORIGIN;
  }

  /** The span, from 0 to {@link #FOREVER}. */
  public static long nanos(Duration span) {
    return Math.max(0, Math.min(NANOSECONDS.convert(span), FOREVER));
  }

  /** Whole milliseconds, rounded up, as a command's argument. */
  public static String millis(long span) {
    return Long.toString((span + MILLISECOND - 1) / MILLISECOND);
  }
}
