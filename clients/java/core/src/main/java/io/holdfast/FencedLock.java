package io.holdfast;

import io.holdfast.internal.Interrupts;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.function.Supplier;

/**
 * A {@link Lock} that belongs to a thread, and that the thread can re-enter. All the locks that one
 * client gives for the same keys count their holds together, as {@link ReentrantHolder} describes.
 *
 * <p>Unlike a lock in memory, it can be lost. Then {@link #unlock} and a re-entry throw {@link
 * LockLostException}. Any call that asks the server can throw a {@link HoldfastException}.
 */
public final class FencedLock implements Lock {
  private final NamedLock lock;
  private final Supplier<ReentrantHolder> currentThread;

  FencedLock(NamedLock lock, Supplier<ReentrantHolder> currentThread) {
    this.lock = lock;
    this.currentThread = currentThread;
  }

  @Override
  public void lock() {
    currentThread.get().lock(lock);
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    var unused = currentThread.get().tryLock(lock, Duration.ofNanos(Clock.FOREVER)).orElseThrow();
  }

  @Override
  public boolean tryLock() {
    return !isUpgrade() && currentThread.get().tryLock(lock).isPresent();
  }

  @Override
  public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
    Interrupts.check();
    Duration wait = Duration.ofNanos(unit.toNanos(time));
    return !isUpgrade() && currentThread.get().tryLock(lock, wait).isPresent();
  }

  /** A reader can never get the write lock, so a try fails at once. */
  private boolean isUpgrade() {
    return !lock.isShared()
        && getHoldCount() == 0
        && currentThread.get().holdCount(lock.shared()) > 0;
  }

  @Override
  public void unlock() {
    currentThread.get().unlock(lock);
  }

  /** Throws {@link UnsupportedOperationException}. */
  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("a Holdfast lock has no conditions");
  }

  /** The current thread's holds that have yet to be unlocked, lost or not. */
  public int getHoldCount() {
    return currentThread.get().holdCount(lock);
  }

  /** Whether the current thread can count on the lock. It never asks the server. */
  public boolean isHeldByCurrentThread() {
    return currentThread.get().grant(lock).filter(Grant::isHeld).isPresent();
  }

  /**
   * The current thread's newest hold. Give it up with {@link #unlock}, and never close it.
   *
   * @throws IllegalMonitorStateException if the thread has none
   */
  public Grant grant() {
    return currentThread
        .get()
        .grant(lock)
        .orElseThrow(
            () -> new IllegalMonitorStateException("this thread does not hold the " + lock));
  }

  /** The {@linkplain Grant#token fencing token} of {@link #grant}. */
  public long token() {
    return grant().token();
  }

  @Override
  public String toString() {
    return lock.toString();
  }
}
