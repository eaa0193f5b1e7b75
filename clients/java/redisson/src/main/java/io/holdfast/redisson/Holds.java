package io.holdfast.redisson;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.CompletableFuture;

/**
 * A lock that is held by thread ids, under Redisson's rules. The chief of them is that a lock which
 * has been lost is simply not held: its holder need not unlock it, and may take it anew.
 *
 * <p>A lease is null for the watchdog's. A token is null for a lock that was busy.
 */
interface Holds {
  Duration FOREVER = ChronoUnit.FOREVER.getDuration();

  /** Redisson's time to live of a free lock. */
  long FREE = -2;

  @SuppressWarnings("deprecation") // Its successor needs Java 19.
  static long currentThread() {
    return Thread.currentThread().getId();
  }

  /** The same for every object that stands for this lock. */
  String id();

  /** If the result is cancelled, the wait ends and a grant that crossed with that is given back. */
  CompletableFuture<Long> acquire(long thread, Duration wait, Duration lease);

  CompletableFuture<Void> release(long thread);

  /** Releases a hold under which no work was done. */
  CompletableFuture<Void> giveBack(long thread);

  /** It never fails, since a holder that cannot find out would skip its unlock. */
  CompletableFuture<Integer> count(long thread);

  CompletableFuture<Boolean> isLocked();

  CompletableFuture<Long> timeToLive();

  /** The present holder's, whoever that is, or 0. */
  CompletableFuture<Long> token();

  CompletableFuture<Boolean> force();

  /** Lengthens the leases that were taken through this object. */
  CompletableFuture<?> extend(Duration lease);

  default Long lock(Duration wait, Duration lease) throws InterruptedException {
    return Futures.awaitInterruptibly(() -> acquire(currentThread(), wait, lease));
  }

  /** The wait is none, or without end. An interrupt ends it only if a server is out. */
  default Long lockUninterruptibly(Duration wait, Duration lease) {
    return Futures.awaitUnlessOut(acquire(currentThread(), wait, lease), this::timeToLive);
  }

  default void unlock() {
    Futures.await(release(currentThread()));
  }
}
