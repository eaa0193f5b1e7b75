package io.holdfast;

import java.time.Duration;
import java.util.function.Consumer;

/** How a lock is taken and held. Only a fresh copy is ever changed. */
final class Terms implements Cloneable {
  static final long UNSET = -1;
  static final int NO_LIMIT = Integer.MAX_VALUE;

  boolean shared;
  int limit = 1;
  int weight = 1;
  long lease = 60 * Clock.SECOND;

  /** Whether the lease shrinks to the server's limit. */
  boolean clamps = true;

  /** Whether a wait fails once no server answers. */
  boolean failsInOutage;

  long notice = UNSET;
  long linger = UNSET;
  boolean watchdog = true;
  long minHold;
  long maxHold = Clock.FOREVER;

  Terms with(Consumer<Terms> change) {
    try {
      Terms copy = (Terms) clone();
      change.accept(copy);
      return copy;
    } catch (CloneNotSupportedException impossible) {
      throw new AssertionError(impossible);
    }
  }

  Terms inMode(boolean shared, int limit, int weight) {
    return with(
        copy -> {
          copy.shared = shared;
          copy.limit = limit;
          copy.weight = weight;
        });
  }

  Terms withLease(Duration lease, boolean clamps) {
    return with(
        copy -> {
          copy.lease = Clock.span("the lease", lease, Clock.MILLISECOND);
          copy.clamps = clamps;
        });
  }

  boolean isEphemeral() {
    return linger != UNSET;
  }

  /** Whether a holder in this mode has all that the other mode gives. */
  boolean covers(Terms other) {
    return limit == 1 || (limit <= other.limit && weight >= other.weight);
  }

  /** What the holder can count on of a reply's time left, given that its connection may close. */
  long safePart(long ttlMillis) {
    return Math.min(ttlMillis * Clock.MILLISECOND, linger > 0 ? linger : Long.MAX_VALUE);
  }

  /** How long before the end of a lease of this length the lock counts as lost. */
  long noticeFor(long length) {
    return notice == UNSET ? length / 10 : Math.min(notice, length / 2);
  }
}
