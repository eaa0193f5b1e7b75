package io.holdfast.spring;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.Grant;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Semaphore;

/** How long one call may wait in all. One that ignores interrupts waits for ever or not at all. */
record Wait(long startedAt, long length, boolean isTry, boolean isInterruptible) {
  static Wait endless(boolean isInterruptible) {
    return new Wait(System.nanoTime(), Long.MAX_VALUE, false, isInterruptible);
  }

  static Wait none() {
    return new Wait(System.nanoTime(), 0, true, false);
  }

  static Wait atMost(long nanos) {
    return new Wait(System.nanoTime(), Math.max(nanos, 0), true, true);
  }

  long nanosLeft() {
    return Math.max(0, length - (System.nanoTime() - startedAt));
  }

  boolean pass(Semaphore gate) throws InterruptedException {
    if (isInterruptible) {
      return gate.tryAcquire(nanosLeft(), NANOSECONDS);
    } else if (isTry) {
      return gate.tryAcquire();
    }
    gate.acquireUninterruptibly();
    return true;
  }

  Optional<Grant> acquire(NamedLock lock) throws InterruptedException {
    if (isInterruptible) {
      return lock.tryAcquire(Duration.ofNanos(nanosLeft()));
    }
    return isTry ? lock.tryAcquire() : Optional.of(lock.acquireUninterruptibly());
  }
}
