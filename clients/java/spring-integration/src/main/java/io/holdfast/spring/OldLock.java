package io.holdfast.spring;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.internal.Interrupts;
import java.time.Duration;
import java.util.concurrent.locks.Lock;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.RenewableLockRegistry;

/**
 * The lock that a migration takes first. It is held once, however often ours is. Without an old
 * registry, every call succeeds. A null time to live is the old registry's own.
 */
final class OldLock {
  private static final Logger LOG = LoggerFactory.getLogger(OldLock.class);

  /** A lock of the PUB_SUB kind sleeps through its whole wait if the holder dies. */
  private static final long SLICE = SECONDS.toNanos(1);

  private final RenewableLockRegistry<?> registry;
  private final String key;

  /** Null unless it is held. Only the thread that has passed the gate changes it. */
  private Lock held;

  OldLock(RenewableLockRegistry<?> registry, String key) {
    this.registry = registry;
    this.key = key;
  }

  boolean take(Wait wait, Duration ttl) throws InterruptedException {
    while (registry != null && held == null) {
      Lock lock = registry.obtain(key);
      Interrupts.Work<Boolean, RuntimeException> attempt = () -> tryFor(lock, wait, ttl);
      if (wait.isInterruptible() ? attempt.run() : Interrupts.defer(attempt)) {
        held = lock;
      } else if (wait.nanosLeft() == 0) {
        return false;
      }
    }
    return true;
  }

  private static boolean tryFor(Lock lock, Wait wait, Duration ttl) throws InterruptedException {
    long slice = Math.min(wait.nanosLeft(), SLICE);
    try {
      return ttl == null
          ? lock.tryLock(slice, NANOSECONDS)
          : ((DistributedLock) lock).tryLock(Duration.ofNanos(slice), ttl);
    } catch (CannotAcquireLockException e) {
      if (e.getCause() instanceof InterruptedException interrupt) {
        throw interrupt;
      }
      throw e;
    }
  }

  /** Starts its time to live again, or takes it anew if that has ended and it is free. */
  boolean refresh(Duration ttl) throws InterruptedException {
    try {
      renew(ttl);
      return true;
    } catch (IllegalStateException lapsed) {
      releaseQuietly();
      return take(Wait.none(), ttl);
    }
  }

  /** Throws {@link IllegalStateException} if it has lapsed. */
  void renew(Duration ttl) {
    // Lettuce would fail for an interrupt that lock() has put off.
    boolean wasInterrupted = Thread.interrupted();
    try {
      if (registry != null && ttl == null) {
        registry.renewLock(key);
      } else if (registry != null) {
        registry.renewLock(key, ttl);
      }
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  void release() {
    Lock lock = held;
    held = null;
    if (lock != null) {
      lock.unlock();
    }
  }

  void releaseQuietly() {
    try {
      release();
    } catch (RuntimeException e) {
      LOG.debug("could not release the old lock {}", key, e);
    }
  }
}
