package io.holdfast;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * One hold of a lock. It belongs to no thread: whoever has it can renew and release it.
 *
 * <pre>{@code
 * try (Grant grant = holdfast.lock("lock:report").acquire(Duration.ofSeconds(10))) {
 *   store.write(report, grant.token());
 * }
 * }</pre>
 *
 * <p>An interrupt ends none of these calls, and cancelling their futures stops nothing. A call on a
 * grant that is gone throws {@link LockLostException}, and one on a hold that has been released or
 * exported throws {@link IllegalStateException}.
 */
public final class Grant implements AutoCloseable {
  final Holds holds;
  final Terms terms;
  private final Watchdog watchdog;
  private final boolean isReentry;
  private final AtomicBoolean open = new AtomicBoolean(true);

  Grant(Holds holds, Terms terms, boolean isReentry) {
    this.holds = holds;
    this.watchdog = holds.watchdog;
    this.terms = terms;
    this.isReentry = isReentry;
  }

  /**
   * The fencing token, of the first key if there are several. Pass it to whatever you write to,
   * which must refuse a lower one than it has seen. Nothing else stops a holder that was paused.
   */
  public long token() {
    return watchdog.owner.tokens.get(0);
  }

  /** A token for each key, in the order of {@link #keys}. */
  public List<Long> tokens() {
    return watchdog.owner.tokens;
  }

  public List<String> keys() {
    return watchdog.owner.keys;
  }

  /** The holder's name on the server. */
  public String owner() {
    return watchdog.owner.name;
  }

  /** Whether this hold was added to a lock that its holder already had. */
  public boolean isReentry() {
    return isReentry;
  }

  /** Whether the holder can count on the lock. It never asks the server. */
  public boolean isHeld() {
    return open.get() && !watchdog.hasEnded();
  }

  /** Throws unless {@link #isHeld}. */
  public void check() {
    checkOpen();
    watchdog.check();
  }

  /**
   * The earliest end of the lease, on the clock of {@link System#nanoTime}. A suspend of the
   * machine brings it forward.
   */
  public long safeUntilNanos() {
    return watchdog.lease.get().end();
  }

  /** The time until the earliest end of the lease, or zero unless {@link #isHeld}. */
  public Duration remaining() {
    return Duration.ofNanos(isHeld() ? watchdog.lease.get().timeLeft() : 0);
  }

  /**
   * Completes when the grant is lost, even if the server is out of reach. If the grant is released
   * or exported instead, it fails with a {@link CancellationException} as the cause. Each call
   * makes a future that lasts as long as the grant, so to poll, use {@link #isHeld}.
   */
  public CompletableFuture<LockLostException> lost() {
    return watchdog.lost();
  }

  /** Makes the lease last at least this long from now. It never shortens it. */
  public void renew(Duration lease) {
    checkOpen();
    watchdog.renew(lease);
  }

  /** See {@link #renew}. */
  public CompletableFuture<Void> renewAsync(Duration lease) {
    return async(() -> renew(lease));
  }

  /**
   * Adds a hold with the options of this one. The lock is free once every hold has been released,
   * in any order. Holds are counted in the client. This asks the server only to renew a lease that
   * has no watchdog, or for the mode of a grant that was resumed.
   *
   * @throws RefusedException with {@code WRONGMODE} for an exclusive hold after a downgrade
   */
  public Grant reenter() {
    return enter(terms, false);
  }

  /**
   * Adds a hold with the mode, lease and watchdog of {@code lock}. The watchdog runs while any hold
   * wants it. If it is not running, or this hold does not want it, the lease is renewed. The
   * maximum hold, the minimum hold and any linger stay those of the first.
   *
   * @param lock options for the same keys
   * @throws RefusedException with {@code WRONGMODE} if the grant is shared and the lock is not
   */
  public Grant reenter(NamedLock lock) {
    if (!requireNonNull(lock, "the lock").keys().equals(keys())) {
      throw new IllegalArgumentException("the grant is for " + keys() + ", not " + lock.keys());
    }
    return enter(lock.terms, false);
  }

  /** See {@link #reenter(NamedLock)}. If the future is cancelled, the new hold is released. */
  public CompletableFuture<Grant> reenterAsync(NamedLock lock) {
    Threads threads = watchdog.session.threads;
    return threads.inTurn(threads.senders.join(""), () -> reenter(lock), Grant::discard);
  }

  Grant enter(Terms nested, boolean asksServer) {
    checkOpen();
    return holds.enter(nested, asksServer);
  }

  /** Makes an exclusive grant shared, without a gap and with the same token. */
  public void downgrade() {
    checkOpen();
    holds.downgrade();
  }

  /** See {@link #downgrade}. */
  public CompletableFuture<Void> downgradeAsync() {
    return async(this::downgrade);
  }

  /**
   * Gives up this hold, even if it throws.
   *
   * @throws LockLostException if the lock was lost, so that the work may have overlapped another's
   * @throws UnavailableException if no server confirmed it in time; it is then resent in the
   *     background, for up to 10 minutes
   */
  public void release() {
    releaseAfter(Duration.ZERO);
  }

  /** See {@link #release}. */
  public CompletableFuture<Void> releaseAsync() {
    return async(this::release);
  }

  /**
   * Releases at once. If this is the last hold, the server keeps others out for {@code delay} from
   * now, whether that is shorter or longer than the lease.
   */
  public void releaseAfter(Duration delay) {
    long nanos = Clock.span("the delay", delay, 0);
    if (!open.getAndSet(false)) {
      throw closed();
    }
    holds.release(terms, nanos);
  }

  /** See {@link #releaseAfter}. */
  public CompletableFuture<Void> releaseAfterAsync(Duration delay) {
    return async(() -> releaseAfter(delay));
  }

  /** Does as {@link #release}, unless this hold has been released or exported. */
  @Override
  public void close() {
    if (open.getAndSet(false)) {
      holds.release(terms, 0);
    }
  }

  /**
   * Gives the grant as text for {@link Holdfast#resume}, or for a client in another language. This
   * client stops renewing it and releases nothing, so it must be resumed before its lease ends.
   *
   * @throws IllegalStateException if the grant has several holds, or is ephemeral
   */
  public String export() {
    if (!open.getAndSet(false)) {
      throw closed();
    }
    try {
      return holds.export();
    } catch (RuntimeException e) {
      open.set(true);
      throw e;
    }
  }

  @Override
  public String toString() {
    return "grant of " + keys() + " to " + owner() + " with tokens " + tokens();
  }

  /** Frees a new grant that its caller never got. No work was done, so it keeps nobody out. */
  void giveBack() {
    holds.dropMinHold();
    discard();
  }

  /** Releases a hold for which nobody is left to hear of a failure. */
  void discard() {
    try {
      close();
    } catch (HoldfastException | IllegalStateException e) {
      Session.LOG.info("could not release {}: {}", keys(), e.getMessage());
    }
  }

  private void checkOpen() {
    if (!open.get()) {
      throw closed();
    }
  }

  private IllegalStateException closed() {
    return new IllegalStateException("this hold of " + keys() + " has been released or exported");
  }

  private CompletableFuture<Void> async(Runnable call) {
    return watchdog.session.threads.send(Executors.callable(call, null));
  }
}
