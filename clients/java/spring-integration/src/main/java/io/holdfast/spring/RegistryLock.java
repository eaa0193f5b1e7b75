package io.holdfast.spring;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.Grant;
import io.holdfast.HoldfastException;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import io.holdfast.UnavailableException;
import io.holdfast.internal.Interrupts;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.dao.DataAccessResourceFailureException;

/**
 * One key of a registry. A thread passes a gate before it asks the server, and keeps the registry's
 * other threads out until it unlocks, even if the server has let go. A null time to live is none.
 */
class RegistryLock implements Lock {
  private final Registry registry;
  private final NamedLock renewed;
  private final OldLock old;
  private final Semaphore gate = new Semaphore(1, true);

  /** The holds of the thread that has passed the gate, or null. */
  private final AtomicReference<ThreadHolds> inside = new AtomicReference<>();

  /** The latest outage. The threads at the gate fail with it too, or each would wait in turn. */
  private volatile UnavailableException outage;

  RegistryLock(Registry registry, NamedLock renewed, OldLock old) {
    this.registry = registry;
    this.renewed = renewed;
    this.old = old;
  }

  @Override
  public void lock() {
    Interrupts.defer(() -> enter(null, Wait.endless(false)));
  }

  public void lock(Duration ttl) {
    Interrupts.defer(() -> enter(requireNonNull(ttl, "ttl"), Wait.endless(false)));
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    enter(null, Wait.endless(true));
  }

  @Override
  public boolean tryLock() {
    return Interrupts.defer(() -> enter(null, Wait.none()));
  }

  @Override
  public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
    return enter(null, Wait.atMost(unit.toNanos(time)));
  }

  public boolean tryLock(Duration waitTime, Duration ttl) throws InterruptedException {
    return enter(requireNonNull(ttl, "ttl"), Wait.atMost(NANOSECONDS.convert(waitTime)));
  }

  private boolean enter(Duration ttl, Wait wait) throws InterruptedException {
    if (wait.isInterruptible()) {
      Interrupts.check();
    }
    boolean isRenewed = ttl == null || registry.renewer != null;
    NamedLock terms =
        ttl == null ? renewed : isRenewed ? renewed.lease(ttl) : renewed.fixedLease(ttl);
    UnavailableException earlier = outage;
    ThreadHolds holds = ownHolds();
    if (holds == null && (holds = passGate(wait)) == null) {
      return false;
    }
    try {
      if (outage != null && !outage.equals(earlier)) {
        throw outage;
      }
      return holds.enter(terms, isRenewed, ttl, wait);
    } catch (HoldfastException failure) {
      if (failure instanceof UnavailableException unavailable
          && wait.nanosLeft() > 0
          && !Thread.currentThread().isInterrupted()) {
        outage = unavailable;
      }
      throw new CannotAcquireLockException(failure.getMessage(), failure);
    } finally {
      openGateIfDone(holds);
    }
  }

  /** Null if the wait ends first. */
  private ThreadHolds passGate(Wait wait) throws InterruptedException {
    ThreadHolds other = inside.get();
    // The thread of a leader that lost its lock ends without unlocking it.
    if (other != null && !other.thread.isAlive() && other.live().isEmpty()) {
      openGate(other);
    }
    if (!wait.pass(gate)) {
      return null;
    }
    ThreadHolds holds = new ThreadHolds(old);
    registry.held.add(this);
    inside.set(holds);
    return holds;
  }

  private void openGateIfDone(ThreadHolds holds) {
    if (holds.isEmpty()) {
      openGate(holds);
    }
  }

  private void openGate(ThreadHolds holds) {
    if (inside.compareAndSet(holds, null)) {
      registry.held.remove(this);
      gate.release();
    }
  }

  @Override
  public void unlock() {
    ThreadHolds holds = ownHolds();
    if (holds == null) {
      throw new IllegalStateException("this thread does not hold the " + renewed);
    }
    try {
      holds.leave();
    } catch (LockLostException lost) {
      throw new ConcurrentModificationException(lost.getMessage(), lost);
    } catch (HoldfastException failure) {
      throw new DataAccessResourceFailureException(failure.getMessage(), failure);
    } finally {
      openGateIfDone(holds);
    }
  }

  /** Null stands for the registry's own time. */
  void renew(Duration ttl) {
    Grant grant =
        Optional.ofNullable(inside.get())
            .flatMap(ThreadHolds::live)
            .orElseThrow(() -> new IllegalStateException("this registry lacks the " + renewed));
    old.renew(ttl);
    try {
      // Only the client knows its default lease, and a hold without a watchdog asks for it.
      grant.reenter(ttl == null ? renewed.withoutWatchdog() : renewed.fixedLease(ttl)).release();
    } catch (HoldfastException failure) {
      throw new IllegalStateException(failure.getMessage(), failure);
    }
  }

  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("a distributed lock has no conditions");
  }

  private ThreadHolds ownHolds() {
    ThreadHolds holds = inside.get();
    return holds != null && holds.thread.equals(Thread.currentThread()) ? holds : null;
  }

  @Override
  public String toString() {
    return renewed.toString();
  }
}
