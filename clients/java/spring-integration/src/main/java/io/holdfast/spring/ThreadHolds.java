package io.holdfast.spring;

import io.holdfast.Grant;
import io.holdfast.HoldfastException;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;

/**
 * A thread's holds of one lock, lost or not.
 *
 * <p>A leader's heartbeat re-enters a renewed lock and unlocks it again. Those two steps wait for
 * no server of ours. A leader then stays through a failover that its lease outlasts, and is never
 * stuck in a call when the lease ends.
 */
final class ThreadHolds {
  /** A renewal never shortens a lease, so this one only asks whether the grant is live. */
  private static final Duration PROBE = Duration.ofMillis(1);

  final Thread thread = Thread.currentThread();
  private final OldLock old;

  /** In the order in which they are to be unlocked. */
  private final Deque<Grant> holds = new ConcurrentLinkedDeque<>();

  private CompletableFuture<Void> probe = CompletableFuture.completedFuture(null);

  /** Whether the latest grant was renewed. Only then is its loss reported by a try. */
  private boolean wasRenewed;

  /** A try has reported that loss. A leader then never unlocks the holds that it had. */
  private boolean isTold;

  ThreadHolds(OldLock old) {
    this.old = old;
  }

  boolean isEmpty() {
    return holds.isEmpty();
  }

  Optional<Grant> live() {
    return holds.stream().filter(Grant::isHeld).findFirst();
  }

  /** The time to live is for the old lock. */
  boolean enter(NamedLock terms, boolean isRenewed, Duration ttl, Wait wait)
      throws InterruptedException {
    try {
      if (reenter(terms, ttl)) {
        return true;
      } else if (wait.isTry() && wasRenewed && !isTold) {
        isTold = true;
        holds.forEach(ThreadHolds::releaseLost);
        return false;
      }
      Optional<Grant> fresh = acquire(terms, ttl, wait);
      fresh.ifPresent(grant -> record(grant, isRenewed));
      return fresh.isPresent();
    } finally {
      if (live().isEmpty()) {
        old.releaseQuietly();
      }
    }
  }

  private boolean reenter(NamedLock terms, Duration ttl) throws InterruptedException {
    Grant live = live().orElse(null);
    if (live == null) {
      return false;
    } else if (!old.refresh(ttl)) {
      holds.forEach(ThreadHolds::discard);
      return false;
    }
    try {
      holds.push(live.reenter(terms));
    } catch (LockLostException lost) {
      return false;
    }
    // So the next heartbeat knows of a broken lock, long before the next renewal would.
    if (probe.isDone()) {
      probe = live.renewAsync(PROBE);
    }
    return true;
  }

  private Optional<Grant> acquire(NamedLock terms, Duration ttl, Wait wait)
      throws InterruptedException {
    while (old.take(wait, ttl)) {
      Optional<Grant> grant = wait.acquire(terms);
      boolean hasBoth = false;
      try {
        // The wait for ours has used up some of the old lock's time.
        hasBoth = grant.isPresent() && old.refresh(ttl);
      } finally {
        if (!hasBoth) {
          grant.ifPresent(ThreadHolds::discard);
        }
      }
      if (hasBoth || grant.isEmpty()) {
        return grant;
      }
    }
    return Optional.empty();
  }

  /** A new grant lasts until the outermost unlock, unless that may never come. */
  private void record(Grant grant, boolean isRenewed) {
    if (isTold) {
      holds.push(grant);
    } else {
      holds.addLast(grant);
    }
    isTold = false;
    wasRenewed = isRenewed;
  }

  private static void discard(Grant grant) {
    try {
      grant.close();
    } catch (HoldfastException ignored) {
      // It is no longer renewed, and the release is resent in the background.
    }
  }

  /** As in RedisLockRegistry, only the outermost unlock reports a lock that had lapsed. */
  void leave() {
    Grant hold = holds.pop();
    boolean wasLive = hold.isHeld();
    try {
      if (wasLive) {
        hold.release();
      } else if (holds.isEmpty()) {
        reportLoss(hold);
      }
    } finally {
      if (!wasLive) {
        releaseLost(hold);
      }
      if (holds.isEmpty() || (wasLive && live().isEmpty())) {
        old.release();
      }
    }
  }

  /** A deposed leader is told only after this, so it must not wait for a server. */
  private static void releaseLost(Grant hold) {
    var unused = hold.releaseAsync();
  }

  private static void reportLoss(Grant hold) {
    try {
      hold.check();
    } catch (IllegalStateException givenUp) {
      throw new ConcurrentModificationException("lost the lock " + hold.keys(), givenUp);
    }
  }
}
