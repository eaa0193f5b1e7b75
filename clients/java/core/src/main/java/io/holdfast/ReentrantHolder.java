package io.holdfast;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.holdfast.WaitQueue.Place;
import io.holdfast.internal.Interrupts;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;

/**
 * Somebody who can lock again what they hold already, named by any value, such as a thread's id.
 * Holders with equal ids on one client are the same holder.
 *
 * <p>A holder has one grant for a lock's keys, and counts its shared and exclusive holds apart. The
 * {@link NamedLock} of each call gives that hold's mode, lease and watchdog. A re-entry asks the
 * server only to renew a lease that no watchdog does. A writer may also read, and becomes a reader
 * when it gives up its last exclusive hold. A reader that asks to write gets {@link
 * RefusedException} with {@code WRONGMODE}.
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

  /** Shared and exclusive. */
  private static final List<Boolean> MODES = List.of(true, false);

  /** One of a holder's nested holds in one mode. */
  static final class Hold {
    final Grant grant;
    final Hold outer;
    final int depth;

    Hold(Grant grant, Hold outer) {
      this.grant = grant;
      this.outer = outer;
      this.depth = outer == null ? 1 : outer.depth + 1;
    }
  }

  private final Session session;
  private final Object id;
  private final boolean forgetful;

  ReentrantHolder(Session session, Object id, boolean forgetful) {
    this.session = session;
    this.id = requireNonNull(id, "the holder's id");
    this.forgetful = forgetful;
  }

  /**
   * The same holder, but each grant that it takes is forgotten as soon as it is lost. Each of its
   * re-entries and inner unlocks starts the lease again, and so finds out if the grant has been
   * broken. These are Redisson's rules.
   */
  public ReentrantHolder forgetful() {
    return new ReentrantHolder(session, id, true);
  }

  /** Waits for as long as it takes. An interrupt stays set. */
  public Grant lock(NamedLock lock) {
    return lockUninterruptibly(lock, Clock.in(Clock.FOREVER)).orElseThrow();
  }

  /** Takes or re-enters the lock without waiting. An interrupt stays set. */
  public Optional<Grant> tryLock(NamedLock lock) {
    return lockUninterruptibly(lock, System.nanoTime());
  }

  private Optional<Grant> lockUninterruptibly(NamedLock lock, long waitEnds) {
    long turnBy = turnDeadline(waitEnds);
    try (Place turn = join(lock)) {
      return Interrupts.defer(
          () -> enter(lock, turn.await(turnBy), () -> lock.begin(waitEnds).runUninterruptibly()));
    }
  }

  /** Waits for at most this long. */
  public Optional<Grant> tryLock(NamedLock lock, Duration wait) throws InterruptedException {
    Interrupts.check();
    long waitEnds = Clock.endOf(wait);
    try (Place turn = join(lock)) {
      return enter(lock, turn.await(turnDeadline(waitEnds)), () -> lock.begin(waitEnds).run());
    }
  }

  /**
   * See {@link NamedLock#acquireAsync}. A holder's calls for one lock take effect in the order in
   * which they were made.
   */
  public CompletableFuture<Optional<Grant>> tryLockAsync(NamedLock lock, Duration wait) {
    long waitEnds = Clock.endOf(wait);
    Place turn = join(lock);
    CompletableFuture<Void> inTurn =
        turn.ready.copy().completeOnTimeout(null, Clock.until(turnDeadline(waitEnds)), NANOSECONDS);
    CompletableFuture<Acquisition> begun = inTurn.thenApply(none -> lock.beginAsync(waitEnds));
    // A re-entry must not queue behind those who wait for this very holder.
    CompletableFuture<Void> start = begun.thenCompose(it -> holdsAny(lock) ? inTurn : it.ready());
    Callable<Optional<Grant>> call =
        () -> {
          // After a cancellation, this starts early.
          inTurn.complete(null);
          try (turn;
              Acquisition acquisition = begun.join()) {
            Interrupts.check();
            return enter(lock, turn.ready.isDone(), acquisition::run);
          }
        };
    return session.threads.afterWait(start, call, grant -> grant.ifPresent(it -> giveBack(lock)));
  }

  private void giveBack(NamedLock lock) {
    var unused = giveBackAsync(lock);
  }

  private Optional<Grant> enter(
      NamedLock lock, boolean hasTurn, Interrupts.Work<Optional<Grant>, RuntimeException> acquire)
      throws InterruptedException {
    if (!hasTurn) {
      return Optional.empty();
    }
    Hold write = newest(lock, false);
    Hold held = write == null ? newest(lock, true) : write;
    if (held != null && write == null && !lock.isShared()) {
      held.grant.check();
      throw RefusedException.upgradeOf(lock.keys());
    }
    Optional<Grant> grant =
        held == null ? acquire.run() : Optional.of(held.grant.enter(lock.terms, forgetful));
    grant.ifPresent(it -> record(lock, it));
    return grant;
  }

  private void record(NamedLock lock, Grant grant) {
    Watchdog watchdog = grant.holds.watchdog;
    Runnable forgetIfUnwatched =
        () -> {
          if (forgetful || watchdog.watchers.get() == 0) {
            for (boolean shared : MODES) {
              session.holds.computeIfPresent(
                  slot(lock, shared),
                  (slot, hold) -> hold.grant.holds == grant.holds ? null : hold);
            }
          }
        };
    session.holds.compute(slot(lock, lock.isShared()), (slot, outer) -> new Hold(grant, outer));
    watchdog.onLoss = forgetIfUnwatched;
    if (watchdog.isLost()) {
      forgetIfUnwatched.run();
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
    releaseNewest(lock, join(lock), true);
  }

  /** See {@link #unlock}. */
  public CompletableFuture<Void> unlockAsync(NamedLock lock) {
    return releaseAsync(lock, true);
  }

  /**
   * Like {@link #unlockAsync}, for a hold under which no work was done. It leaves no minimum hold.
   */
  public CompletableFuture<Void> giveBackAsync(NamedLock lock) {
    return releaseAsync(lock, false);
  }

  private CompletableFuture<Void> releaseAsync(NamedLock lock, boolean wasUsed) {
    Place turn = join(lock);
    Callable<Void> unlock = Executors.callable(() -> releaseNewest(lock, turn, wasUsed), null);
    // A copy, because cancelling the original could keep the turn from ever ending.
    return turn.ready.thenCompose(none -> session.threads.send(unlock)).copy();
  }

  private void releaseNewest(NamedLock lock, Place turn, boolean wasUsed) {
    turn.ready.join();
    try (turn;
        Grant grant = pop(lock, lock.isShared())) {
      if (grant == null) {
        throw notHeld(lock);
      }
      Hold outer = newest(lock, lock.isShared());
      if (outer == null && !lock.isShared() && newest(lock, true) != null) {
        grant.downgrade();
      } else if (outer != null && forgetful && wasUsed) {
        outer.grant.enter(outer.grant.terms, true).close();
      } else if (!wasUsed && !grant.isReentry()) {
        grant.holds.dropMinHold();
      }
    }
  }

  /** Gives up all the holds of the lock's keys, in both modes, and reports no failure. */
  public void forget(NamedLock lock) {
    try (Place turn = join(lock)) {
      turn.ready.join();
      for (boolean shared : MODES) {
        for (Grant grant; (grant = pop(lock, shared)) != null; ) {
          grant.discard();
        }
      }
    }
  }

  /** The holds in the lock's mode that have yet to be unlocked. It never asks the server. */
  public int holdCount(NamedLock lock) {
    Hold hold = newest(lock, requireNonNull(lock, "the lock").isShared());
    return hold == null ? 0 : hold.depth;
  }

  /** The newest hold in the lock's mode. It may have been lost. */
  public Optional<Grant> grant(NamedLock lock) {
    Hold hold = newest(lock, requireNonNull(lock, "the lock").isShared());
    return Optional.ofNullable(hold).map(it -> it.grant);
  }

  private boolean holdsAny(NamedLock lock) {
    return MODES.stream().anyMatch(shared -> session.holds.containsKey(slot(lock, shared)));
  }

  private Hold newest(NamedLock lock, boolean shared) {
    Hold hold = session.holds.get(slot(lock, shared));
    // If the lease has just run out, isHeld reports the loss, which may remove the hold.
    return hold == null || hold.grant.isHeld() ? hold : session.holds.get(slot(lock, shared));
  }

  /** Takes out the newest hold in this mode, or gives null. */
  private Grant pop(NamedLock lock, boolean shared) {
    Hold hold = newest(lock, shared);
    session.holds.computeIfPresent(slot(lock, shared), (slot, newest) -> newest.outer);
    return hold == null ? null : hold.grant;
  }

  private IllegalMonitorStateException notHeld(NamedLock lock) {
    return new IllegalMonitorStateException(id + " does not hold the " + lock);
  }

  private Object slot(NamedLock lock, boolean shared) {
    return List.of(id, lock.keys(), shared);
  }

  private Place join(NamedLock lock) {
    return session.changes.join(List.of(id, requireNonNull(lock, "the lock").keys()));
  }

  private static long turnDeadline(long waitEnds) {
    return Clock.in(Math.max(Clock.until(waitEnds), LEAST_PATIENCE));
  }
}
