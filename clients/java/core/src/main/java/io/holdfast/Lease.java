package io.holdfast;

import io.holdfast.LockLostException.Reason;
import io.holdfast.internal.Clock;

/** What a holder knows of its lease, and when it renews. It reads no clock and takes no lock. */
final class Lease {
  /** The server's times are whole milliseconds. */
  private static final long ROUNDING = Clock.MILLISECOND;

  private Terms terms;

  /** When the reply came, which is no earlier than the grant. */
  private final long beganAt;

  private long safeUntil;

  /** How many of the holds want the watchdog. */
  private int watchers;

  private long renewAt;
  private boolean renewing;

  /** The first end stands. */
  private boolean ended;

  /** Null unless it ended in a loss. */
  private Reason loss;

  Lease(Terms terms, long grantedAt, long ttl, long now) {
    this.terms = terms;
    beganAt = now;
    safeUntil = grantedAt + terms.safePart(ttl) - ROUNDING;
    watchers = terms.watchdog ? 1 : 0;
    long third = terms.period() / 3;
    renewAt = Math.min(safeUntil - 2 * third, now + third);
  }

  Terms terms() {
    return terms;
  }

  long beganAt() {
    return beganAt;
  }

  long safeUntil() {
    return safeUntil;
  }

  boolean hasEnded() {
    return ended;
  }

  Reason loss() {
    return loss;
  }

  boolean isWatched() {
    return watchers > 0;
  }

  /** When the lock counts as lost, unless it is renewed first. */
  long givesUpAt() {
    return Math.min(safeUntil - terms.effectiveNotice(), beganAt + terms.maxHold);
  }

  /** Ends the lease if its time is up. Every other call must follow one of these. */
  void advance(long now) {
    if (now >= givesUpAt()) {
      end(givesUpAt() == beganAt + terms.maxHold ? Reason.MAX_HOLD : Reason.NOT_RENEWED);
    }
  }

  /** The reason is null if the holder ended it. */
  void end(Reason reason) {
    if (!ended) {
      ended = true;
      loss = reason;
    }
  }

  /** Notes a renewal. One that comes too late revives nothing: the holder may have been told. */
  void extend(long sentAt, long asked) {
    if (!ended) {
      safeUntil = Math.max(safeUntil, sentAt + terms.safePart(asked) - ROUNDING);
    }
  }

  /** Notes a re-entry. The first hold that wants the watchdog says what it is to ask for. */
  void enter(Terms nested, long sentAt) {
    // It came on another connection, so it does not show that the bound one is open.
    if (!terms.isEphemeral()) {
      extend(sentAt, nested.lease);
    }
    if (nested.watchdog && watchers++ == 0) {
      terms = terms.with(copy -> copy.takeLeaseOf(nested));
      renewAt = terms.isEphemeral() ? sentAt : sentAt + terms.period() / 3;
    }
  }

  void leave(Terms hold) {
    if (hold.watchdog) {
      watchers--;
    }
  }

  /** Whether the watchdog is to renew now. If so, one of the next two must follow. */
  boolean beginRenewal(long now) {
    boolean due = !ended && isWatched() && !renewing && renewAt <= now;
    renewing |= due;
    return due;
  }

  void renewed(long startedAt, Terms fitted) {
    if (!terms.leaseIsChosen) {
      terms = terms.fittedTo(fitted.lease);
    }
    renewing = false;
    renewAt = startedAt + terms.period() / 3;
  }

  void renewalFailed(long now) {
    renewing = false;
    renewAt = now + terms.period() / 20;
  }

  /** When there is next something to do: a renewal, or the news of a loss. */
  long nextAlarm() {
    return isWatched() && !renewing ? Math.min(renewAt, givesUpAt()) : givesUpAt();
  }

  /** Until when the lock stays taken, if its last hold goes now with this delay. */
  long keptUntil(long delay, long now) {
    return Math.max(loss == null ? now + delay : now, beganAt + terms.minHold);
  }
}
