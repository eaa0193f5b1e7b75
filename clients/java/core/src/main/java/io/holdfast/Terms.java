package io.holdfast;

import static java.util.Objects.requireNonNull;

import io.holdfast.internal.Clock;
import java.time.Duration;
import java.util.function.Consumer;

/** How a lock is to be taken and held. Spans are nanoseconds. Only a fresh copy is ever changed. */
final class Terms {
  /** The longest lease, wait and linger that the server takes. */
  static final long LONGEST = Duration.ofDays(366).toNanos();

  static final long UNSET = -1;
  private static final long DEFAULT_LEASE = 60 * Clock.SECOND;

  boolean shared;

  /** 0 unless this is a semaphore. */
  int limit;

  int weight = 1;
  long lease = DEFAULT_LEASE;
  boolean leaseIsChosen;
  long notice = UNSET;
  long linger = UNSET;
  boolean watchdog = true;
  long minHold;
  long maxHold = Clock.FOREVER;

  Terms with(Consumer<Terms> change) {
    Terms copy = new Terms();
    copy.shared = shared;
    copy.limit = limit;
    copy.weight = weight;
    copy.takeLeaseOf(this);
    copy.linger = linger;
    copy.watchdog = watchdog;
    copy.minHold = minHold;
    copy.maxHold = maxHold;
    change.accept(copy);
    return copy;
  }

  void takeLeaseOf(Terms other) {
    lease = other.lease;
    leaseIsChosen = other.leaseIsChosen;
    notice = other.notice;
  }

  Terms inMode(boolean shared, int limit, int weight) {
    return with(
        copy -> {
          copy.shared = shared;
          copy.limit = limit;
          copy.weight = weight;
        });
  }

  Terms withLease(Duration chosen) {
    return with(
        copy -> {
          copy.lease = span("the lease", chosen, Clock.MILLISECOND);
          copy.leaseIsChosen = true;
        });
  }

  /** Shrinks a default lease to the server's limit. */
  Terms fittedTo(long longestLease) {
    return leaseIsChosen || lease <= longestLease ? this : with(copy -> copy.lease = longestLease);
  }

  boolean isEphemeral() {
    return linger != UNSET;
  }

  /** The part of a lease that the holder can count on, given that its connection may close. */
  long safePart(long ttl) {
    return linger > 0 ? Math.min(ttl, linger) : ttl;
  }

  /** How long one renewal keeps the holder safe. */
  long period() {
    return safePart(lease);
  }

  long effectiveNotice() {
    return notice == UNSET ? period() / 10 : Math.min(notice, period() / 2);
  }

  static long span(String what, Duration value, long least) {
    long nanos = Clock.nanos(requireNonNull(value, what));
    if (value.isNegative() || nanos < least || nanos > LONGEST) {
      throw new IllegalArgumentException(
          what + " must be from " + Clock.millis(least) + " ms to 366 days, not " + value);
    }
    return nanos;
  }
}
