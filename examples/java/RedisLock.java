import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletionException;

/**
 * A reentrant, fenced lock for code that has a SETNX lock class today, on the Java client.
 *
 * <p>Make one for each piece of work. Nothing renews it in the background: call {@link #renew},
 * from any thread, well within each lease.
 */
public final class RedisLock {
  /** The lock was lost before it was released, so the work may have overlapped another's. */
  public static final class LostException extends RuntimeException {
    private static final long serialVersionUID = 1;

    LostException(String key) {
      super("lock " + key + " was lost");
    }
  }

  private final String key;
  private final Duration timeout;
  private final Duration lease;
  private final NamedLock lock;

  /** Newest first. */
  private final Deque<Grant> holds = new ArrayDeque<>();

  private Thread acquirer;

  /** The first hold of the latest grant. */
  private volatile Grant latest;

  /** A lock with a timeout of 10 s and a lease of 60 s. */
  public RedisLock(Holdfast holdfast, String key) {
    this(holdfast, key, Duration.ofSeconds(10), Duration.ofSeconds(60));
  }

  /** A lock with its own timeout for acquiring, and its own lease. */
  public RedisLock(Holdfast holdfast, String key, Duration timeout, Duration lease) {
    this.key = key;
    this.timeout = timeout;
    this.lease = lease;
    this.lock = holdfast.lock(key).lease(lease).withoutWatchdog().notice(Duration.ZERO);
  }

  /** Acquires with the constructor's timeout. */
  public boolean acquire() {
    return acquire(timeout);
  }

  /**
   * Takes the lock, or adds a hold. Each success needs its own {@link #release}.
   *
   * @return false if the lock was still busy after {@code wait}
   * @throws LostException if an outer hold had been lost
   */
  public synchronized boolean acquire(Duration wait) {
    if (holds.isEmpty()) {
      take(wait).ifPresent(this::begin);
    } else if (acquirer != Thread.currentThread()) {
      throw new IllegalStateException("another thread holds this RedisLock: make one for each");
    } else if (!whileHeld(() -> holds.push(latest.reenter()))) {
      throw new LostException(key);
    }
    return !holds.isEmpty();
  }

  /**
   * Starts the lease again. This never re-acquires.
   *
   * @return false if the lock is not held, or no longer
   */
  public synchronized boolean renew() {
    return whileHeld(() -> latest.renew(lease));
  }

  /**
   * Takes one hold away. With none, it does nothing, so it suits any finally block.
   *
   * @return false if there was no hold, or it had been lost
   */
  public synchronized boolean release() {
    return whileHeld(() -> holds.pop().release());
  }

  /** Whether this object holds the lock, by the monotonic clock. It does no I/O. */
  public boolean isLocked() {
    Grant grant = latest;
    return grant != null && grant.isHeld();
  }

  /** When isLocked turns false unless the lock is renewed, on this machine's clock. */
  public Instant getExpiryTime() {
    Grant grant = latest;
    return Instant.now().plus(grant == null ? Duration.ZERO : grant.remaining());
  }

  /** The end of the latest grant's owner, as LOCK.INFO shows it; null before the first. */
  public UUID getUuid() {
    Grant grant = latest;
    return grant == null ? null : UUID.fromString(grant.owner().replaceFirst(".*:", ""));
  }

  /** The fencing token of the latest grant. */
  public long getToken() {
    Grant grant = latest;
    return grant == null ? 0 : grant.token();
  }

  private void begin(Grant grant) {
    acquirer = Thread.currentThread();
    latest = grant;
    holds.push(grant);
  }

  private boolean whileHeld(Runnable call) {
    if (holds.isEmpty()) {
      return false;
    }
    try {
      call.run();
      return true;
    } catch (LockLostException lost) {
      return false;
    }
  }

  /** An interrupt does not end the wait. */
  private Optional<Grant> take(Duration wait) {
    try {
      return lock.tryAcquireAsync(wait).join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException ? (RuntimeException) e.getCause() : e;
    }
  }
}
