package io.holdfast;

import static java.util.Objects.requireNonNull;

import io.holdfast.internal.Clock;
import io.holdfast.internal.Turns;
import io.holdfast.spi.ErrorReply;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executors;

/**
 * Somebody who can lock again what they hold already, named by any value, such as a thread's id.
 * Holders with equal ids on one client are the same holder.
 *
 * <p>A holder has one grant for a lock's keys, and counts its shared and exclusive holds apart. The
 * {@link NamedLock} of each call gives that hold's mode, lease and watchdog. Each re-entry goes to
 * the server and renews the lease. A writer may also read, and becomes a reader when it gives up
 * its last exclusive hold. A reader that asks to write gets {@link RefusedException} with {@code
 * WRONGMODE}.
 *
 * <p>After a loss, re-entering and unlocking throw {@link LockLostException}, until each hold has
 * been unlocked or forgotten. But a grant that no watchdog renews is forgotten as soon as it is
 * lost, so it need never be unlocked.
 *
 * <p>The grants that these calls return are for their token, their loss and their renewal. Give
 * them up with {@link #unlock}, and never close them.
 */
public final class ReentrantHolder {
  /** Even a call that does not wait gives the holder's previous call this long to end. */
  private static final long LEAST_PATIENCE = Clock.SECOND;

  private final Session session;
  private final Ledger ledger;
  private final Object id;
  private final boolean forgetful;

  ReentrantHolder(Session session, Ledger ledger, Object id) {
    this(session, ledger, id, false);
  }

  private ReentrantHolder(Session session, Ledger ledger, Object id, boolean forgetful) {
    this.forgetful = forgetful;
    this.session = session;
    this.ledger = ledger;
    this.id = requireNonNull(id, "id");
  }

  /** The same holder, but each grant that it takes is forgotten as soon as it is lost. */
  public ReentrantHolder forgetful() {
    return new ReentrantHolder(session, ledger, id, true);
  }

  /** Waits for as long as it takes. An interrupt stays set. */
  public Grant lock(NamedLock lock) {
    return lockUninterruptibly(lock, Clock.FOREVER).orElseThrow();
  }

  /** Takes or re-enters the lock without waiting. An interrupt stays set. */
  public Optional<Grant> tryLock(NamedLock lock) {
    return lockUninterruptibly(lock, 0);
  }

  private Optional<Grant> lockUninterruptibly(NamedLock lock, long wait) {
    long endsAt = Clock.now() + wait;
    long turnBy = turnDeadline(endsAt);
    Turns<Object>.Turn turn = join(lock);
    try {
      if (!Interrupts.defer(() -> turn.await(turnBy))) {
        return Optional.empty();
      }
      Grant held = toReenter(lock);
      return record(
          lock,
          held == null
              ? lock.begin(Clock.until(endsAt)).runUninterruptibly()
              : Optional.of(held.reenter(lock)));
    } finally {
      turn.leave();
    }
  }

  /** Waits for at most this long. */
  public Optional<Grant> tryLock(NamedLock lock, Duration wait) throws InterruptedException {
    Interrupts.check();
    long endsAt = Clock.now() + Clock.nanos(wait);
    Turns<Object>.Turn turn = join(lock);
    try {
      if (!turn.await(turnDeadline(endsAt))) {
        return Optional.empty();
      }
      Grant held = toReenter(lock);
      return record(
          lock,
          held == null ? lock.begin(Clock.until(endsAt)).run() : Optional.of(held.reenter(lock)));
    } finally {
      turn.leave();
    }
  }

  /**
   * See {@link NamedLock#acquireAsync}. A holder's calls for one lock take effect in the order in
   * which they were made.
   */
  public CompletableFuture<Optional<Grant>> tryLockAsync(NamedLock lock, Duration wait) {
    long endsAt = Clock.now() + Clock.nanos(wait);
    Turns<Object>.Turn turn = join(lock);
    CompletableFuture<Optional<Grant>> result = new CompletableFuture<>();
    CompletableFuture<Boolean> inTurn = session.threads.race(turn.ready(), turnDeadline(endsAt));
    var unused = result.whenComplete((grant, failure) -> inTurn.complete(false));
    var unusedToo =
        inTurn
            .thenCompose(
                ready ->
                    ready
                        ? enterAsync(lock, endsAt, result)
                        : CompletableFuture.completedFuture(Optional.<Grant>empty()))
            .whenComplete((grant, failure) -> deliver(lock, turn, result, grant, failure));
    return result;
  }

  private CompletableFuture<Optional<Grant>> enterAsync(
      NamedLock lock, long endsAt, CompletableFuture<?> wanted) {
    Grant held = toReenter(lock);
    if (held != null) {
      return held.reenterAsync(lock).thenApply(Optional::of);
    }
    CompletableFuture<Optional<Grant>> acquire =
        lock.tryAcquireAsync(Duration.ofNanos(Clock.until(endsAt)));
    var unused = wanted.whenComplete((grant, failure) -> acquire.cancel(true));
    return acquire;
  }

  /** The turn is left first, because the caller's callbacks may use the lock. */
  private void deliver(
      NamedLock lock,
      Turns<Object>.Turn turn,
      CompletableFuture<Optional<Grant>> result,
      Optional<Grant> grant,
      Throwable failure) {
    if (failure != null) {
      turn.leave();
      result.completeExceptionally(
          failure instanceof CompletionException ? failure.getCause() : failure);
      return;
    }
    record(lock, grant);
    turn.leave();
    if (!result.complete(grant) && grant.isPresent()) {
      var unused = unlockAsync(lock);
    }
  }

  /**
   * Gives up the newest hold in the lock's mode, as {@link Grant#release} does.
   *
   * @throws IllegalMonitorStateException if the holder has none
   */
  public void unlock(NamedLock lock) {
    if (holdCount(lock) == 0) {
      throw notHeld(lock);
    }
    inTurn(join(lock), () -> releaseNewest(lock));
  }

  /** See {@link #unlock}. */
  public CompletableFuture<Void> unlockAsync(NamedLock lock) {
    Turns<Object>.Turn turn = join(lock);
    Callable<Void> unlock = Executors.callable(() -> inTurn(turn, () -> releaseNewest(lock)), null);
    // A copy, because cancelling the original could keep it from being sent and the turn from
    // ending.
    return turn.ready().thenCompose(ready -> session.threads.send(unlock)).copy();
  }

  /** Gives up all the holds of the lock's keys, in both modes, and reports no failure. */
  public void forget(NamedLock lock) {
    inTurn(
        join(lock),
        () -> {
          for (boolean shared : new boolean[] {true, false}) {
            for (Grant hold; (hold = ledger.remove(slot(lock), shared)) != null; ) {
              hold.discard();
            }
          }
        });
  }

  /** The holds in the lock's mode that have yet to be unlocked. It never asks the server. */
  public int holdCount(NamedLock lock) {
    return grant(lock).isEmpty() ? 0 : ledger.count(slot(lock), lock.isShared());
  }

  /** The newest hold in the lock's mode. It may have been lost. */
  public Optional<Grant> grant(NamedLock lock) {
    return Optional.ofNullable(newest(lock, lock.isShared()));
  }

  private Grant newest(NamedLock lock, boolean shared) {
    Grant hold = ledger.newest(slot(lock), shared);
    // Asking makes a grant whose lease has just run out leave the ledger.
    return hold == null || hold.isHeld() ? hold : ledger.newest(slot(lock), shared);
  }

  /** A hold through which to re-enter, or null if the holder has none. */
  private Grant toReenter(NamedLock lock) {
    Grant write = newest(lock, false);
    Grant held = write == null ? newest(lock, true) : write;
    if (held != null && write == null && !lock.isShared()) {
      held.check();
      throw new RefusedException(
          new ErrorReply("WRONGMODE a reader of " + lock.keys() + " must unlock before it writes"));
    }
    return held;
  }

  private Optional<Grant> record(NamedLock lock, Optional<Grant> grant) {
    grant.ifPresent(hold -> ledger.add(slot(lock), lock.isShared(), hold, forgetful));
    return grant;
  }

  private void releaseNewest(NamedLock lock) {
    Object slot = slot(lock);
    try (Grant hold = ledger.remove(slot, lock.isShared())) {
      if (hold == null) {
        throw notHeld(lock);
      } else if (!lock.isShared()
          && ledger.count(slot, false) == 0
          && ledger.count(slot, true) > 0) {
        hold.downgrade();
      }
    }
  }

  private IllegalMonitorStateException notHeld(NamedLock lock) {
    return new IllegalMonitorStateException(id + " does not hold the " + lock);
  }

  private Object slot(NamedLock lock) {
    return List.of(id, lock.keys());
  }

  private Turns<Object>.Turn join(NamedLock lock) {
    return ledger.turns.join(List.of(slot(lock)));
  }

  private static long turnDeadline(long waitEndsAt) {
    return Math.max(waitEndsAt, Clock.now() + LEAST_PATIENCE);
  }

  private static void inTurn(Turns<Object>.Turn turn, Runnable change) {
    try {
      turn.ready().join();
      change.run();
    } finally {
      turn.leave();
    }
  }
}
