package io.holdfast.spring;

import static java.util.Objects.requireNonNull;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.HoldfastException;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.dao.DataAccessResourceFailureException;

/**
 * One key of a registry. Who holds it is in the registry's table, so any copy will do. It names no
 * type that Spring Integration 6 lacks.
 */
class RegistryLock implements Lock {
  record Slot(Thread thread, List<String> keys) {}

  private interface Attempt<E extends Exception> {
    Optional<Grant> on(NamedLock terms) throws E;
  }

  private final NamedLock renewed;
  private final Map<Slot, ThreadHolds> held;

  RegistryLock(NamedLock renewed, Map<Slot, ThreadHolds> held) {
    this.renewed = renewed;
    this.held = held;
  }

  static Function<Object, NamedLock> named(
      Holdfast holdfast, String registryKey, UnaryOperator<NamedLock> options) {
    requireNonNull(options, "options");
    requireNonNull(holdfast, "holdfast");
    requireNonNull(registryKey, "registryKey");
    return key -> {
      // Another object's text might differ between processes, which would then both get in.
      if (!(key instanceof String)) {
        throw new IllegalArgumentException("a lock's key must be a String, not " + key);
      }
      return options.apply(holdfast.lock(registryKey + ":" + key));
    };
  }

  @Override
  public void lock() {
    enter(renewed, terms -> Optional.of(terms.acquireUninterruptibly()));
  }

  public void lock(Duration ttl) {
    enter(lasting(ttl), terms -> Optional.of(terms.acquireUninterruptibly()));
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    enterWithin(ChronoUnit.FOREVER.getDuration(), renewed);
  }

  @Override
  public boolean tryLock() {
    return enter(renewed, NamedLock::tryAcquire);
  }

  @Override
  public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
    return enterWithin(Duration.ofNanos(unit.toNanos(time)), renewed);
  }

  public boolean tryLock(Duration waitTime, Duration ttl) throws InterruptedException {
    return enterWithin(waitTime, lasting(ttl));
  }

  private NamedLock lasting(Duration ttl) {
    return renewed.lease(ttl).withoutWatchdog().notice(Duration.ZERO);
  }

  private boolean enterWithin(Duration wait, NamedLock lock) throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    return enter(lock, terms -> terms.tryAcquire(wait));
  }

  /**
   * A re-entry succeeds or throws. After a false, the leader initiator would never unlock its first
   * hold.
   */
  private <E extends Exception> boolean enter(NamedLock terms, Attempt<E> attempt) throws E {
    ThreadHolds holds = held.get(slot());
    try {
      if (holds != null) {
        holds.enter(terms);
        return true;
      }
      Optional<Grant> grant = attempt.on(terms);
      grant.ifPresent(first -> held.put(slot(), new ThreadHolds(first)));
      return grant.isPresent();
    } catch (HoldfastException failure) {
      throw new CannotAcquireLockException(failure.getMessage(), failure);
    }
  }

  @Override
  public void unlock() {
    ThreadHolds holds = ownHolds();
    if (holds.isLast()) {
      held.remove(slot());
    }
    try {
      holds.leave();
    } catch (LockLostException lost) {
      throw new ConcurrentModificationException(lost.getMessage(), lost);
    } catch (HoldfastException failure) {
      throw new DataAccessResourceFailureException(failure.getMessage(), failure);
    }
  }

  /** Null stands for the registry's own time. */
  void renew(Duration ttl) {
    try {
      ownHolds().renew(ttl == null ? renewed : lasting(ttl));
    } catch (HoldfastException failure) {
      throw new IllegalStateException(failure.getMessage(), failure);
    }
  }

  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("a distributed lock has no conditions");
  }

  private ThreadHolds ownHolds() {
    ThreadHolds holds = held.get(slot());
    if (holds == null) {
      throw new IllegalStateException("this thread does not hold the " + renewed);
    }
    return holds;
  }

  private Slot slot() {
    return new Slot(Thread.currentThread(), renewed.keys());
  }
}
