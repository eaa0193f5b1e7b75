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
 * it. Those two steps wait for no server. A leader then stays through a failover that its lease
 * outlasts, and is never stuck in a call when the lease ends.
 */
final class ThreadHolds {
  /** A renewal never shortens a lease, so this one only asks whether the grant is live. */
  private static final Duration PROBE = Duration.ofMillis(1);

  /** Newest first. */
  private final Deque<Grant> holds = new ArrayDeque<>();

  private CompletableFuture<Void> probe = CompletableFuture.completedFuture(null);

  ThreadHolds(Grant first) {
    holds.push(first);
  }

  void enter(NamedLock terms) {
    holds.push(holds.getLast().reenter(terms));
    // So the next heartbeat knows of a broken lock, long before the next renewal would.
    if (probe.isDone()) {
      probe = holds.getLast().renewAsync(PROBE);
    }
  }

  /** Only the client knows its default lease, and a hold without a watchdog asks for it. */
  void renew(NamedLock terms) {
    holds.getLast().reenter(terms.withoutWatchdog()).release();
  }

  boolean isLast() {
    return holds.size() == 1;
  }

  void leave() {
    release(holds.pop());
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
