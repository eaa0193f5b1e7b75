package io.holdfast.spring;

import io.holdfast.Grant;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;

/**
 * A thread's holds of one lock.
 *
 * <p>A leader's heartbeat re-enters a renewed lock and unlocks it again, and any exception deposes
 * it. So those two steps wait for no server. A leader then stays through a failover that its lease
 * outlasts, and is never stuck in a call when the lease ends.
 */
final class ThreadHolds {
  /** A renewal never shortens a lease, so this one only asks whether the grant is live. */
  private static final Duration PROBE = Duration.ofMillis(1);

  private final Grant first;
  private final boolean firstIsRenewed;

  /** What ends each hold, newest first. */
  private final Deque<Runnable> unlocks = new ArrayDeque<>();

  private CompletableFuture<Void> probe = CompletableFuture.completedFuture(null);

  ThreadHolds(Grant first, boolean isRenewed) {
    this.first = first;
    this.firstIsRenewed = isRenewed;
    unlocks.push(() -> release(first));
  }

  void enter(NamedLock terms, boolean isRenewed) {
    if (!isRenewed || !firstIsRenewed) {
      Grant nested = first.reenter(terms);
      unlocks.push(() -> release(nested));
      return;
    }
    first.check();
    unlocks.push(first::check);
    // So the next heartbeat knows of a broken lock, long before the next renewal would.
    if (probe.isDone()) {
      probe = first.renewAsync(PROBE);
    }
  }

  /** By a re-entry, since only the client knows how long its default lease is. */
  void renew(NamedLock terms) {
    first.reenter(terms).release();
  }

  boolean isLast() {
    return unlocks.size() == 1;
  }

  void leave() {
    unlocks.pop().run();
  }

  /** A deposed leader is told only after its unlock, so that must not wait for a server. */
  private static void release(Grant hold) {
    try {
      hold.check();
    } catch (LockLostException lost) {
      var unused = hold.releaseAsync();
      throw lost;
    }
    hold.release();
  }
}
