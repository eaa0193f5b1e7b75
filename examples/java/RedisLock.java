import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.UUID;

/**
 * A reentrant, fenced lock for code that has a SETNX lock class today. It needs only the JDK.
 *
 * <p>Make one for each piece of work. Nothing renews it in the background: call {@link #renew},
 * from any thread, well within each lease. Every call is safe for a client to resend.
 */
public final class RedisLock {
  /** All that the lock needs from a Redis client. */
  @FunctionalInterface
  public interface Commands {
    /**
     * Sends a command. LOCK.ACQUIRE can block its connection for the whole timeout.
     *
     * @return a Long for an integer, a List for an array, null for nil
     * @throws RuntimeException for an error reply, with the reply's text as its message
     */
    Object send(String command, String... arguments);
  }

  /** The lock was lost before it was released, so the work may have overlapped another's. */
  public static final class LostException extends RuntimeException {
    private static final long serialVersionUID = 1;

    LostException(String key) {
      super("lock " + key + " was lost");
    }
  }

  private final Commands redis;
  private final String key;
  private final Duration timeout;
  private final String leaseMillis;

  private UUID owner;
  private Thread acquirer;
  private long token;
  private int holds;
  private volatile long safeUntilNanos = System.nanoTime();

  /** A lock with a timeout of 10 s and a lease of 60 s. */
  public RedisLock(Commands redis, String key) {
    this(redis, key, Duration.ofSeconds(10), Duration.ofSeconds(60));
  }

  /** A lock with its own timeout for acquiring, and its own lease. */
  public RedisLock(Commands redis, String key, Duration timeout, Duration lease) {
    this.redis = redis;
    this.key = key;
    this.timeout = timeout;
    this.leaseMillis = Long.toString(lease.toMillis());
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
    if (holds > 0) {
      reenter();
      return true;
    }
    String candidate = UUID.randomUUID().toString();
    String waitMillis = Long.toString(wait.toMillis());
    final long sentAt = System.nanoTime();
    Object reply;
    try {
      reply =
          redis.send("LOCK.ACQUIRE", key, candidate, leaseMillis, "WAIT", waitMillis, "HOLDS", "1");
    } catch (RuntimeException failure) {
      withdraw(candidate, failure);
      throw failure;
    }
    if (reply == null) {
      return false;
    }
    List<?> grant = (List<?>) reply;
    owner = UUID.fromString(candidate);
    acquirer = Thread.currentThread();
    token = (Long) grant.get(0);
    holds = 1;
    trustFor(sentAt, (Long) grant.get(2) + (Long) grant.get(3));
    return true;
  }

  /**
   * Starts the lease again. This never re-acquires.
   *
   * @return false if the lock is not held, or no longer
   */
  public synchronized boolean renew() {
    final long sentAt = System.nanoTime();
    Object ttl = holds == 0 ? null : sendAsHolder("LOCK.RENEW", leaseMillis);
    if (ttl != null) {
      trustFor(sentAt, (Long) ttl);
    }
    return ttl != null;
  }

  /**
   * Takes one hold away. With none, it does nothing, so it suits any finally block.
   *
   * @return false if the server had no such hold: it was lost, or the client resent this call
   */
  public synchronized boolean release() {
    if (holds == 0) {
      return false;
    }
    holds--;
    if (holds == 0) {
      safeUntilNanos = System.nanoTime();
    }
    return sendAsHolder("LOCK.RELEASE", "HOLDS", Integer.toString(holds)) != null;
  }

  /** Whether this object holds the lock, by the monotonic clock. It does no I/O. */
  public boolean isLocked() {
    return safeUntilNanos - System.nanoTime() > 0;
  }

  /** When isLocked turns false unless the lock is renewed, on this machine's clock. */
  public Instant getExpiryTime() {
    return Instant.now().plusNanos(safeUntilNanos - System.nanoTime());
  }

  /** The owner of the latest grant, as LOCK.INFO shows it; null before the first. */
  public synchronized UUID getUuid() {
    return owner;
  }

  /** The fencing token of the latest grant. */
  public synchronized long getToken() {
    return token;
  }

  private void reenter() {
    if (acquirer != Thread.currentThread()) {
      throw new IllegalStateException("another thread holds this RedisLock: make one for each");
    }
    final long sentAt = System.nanoTime();
    Object grant = sendAsHolder("LOCK.ACQUIRE", leaseMillis, "HOLDS", Integer.toString(holds + 1));
    if (grant == null) {
      throw new LostException(key);
    }
    holds++;
    trustFor(sentAt, (Long) ((List<?>) grant).get(2));
  }

  /** The server may have queued or granted a request whose reply never came. */
  private void withdraw(String candidate, RuntimeException failure) {
    try {
      redis.send("LOCK.RELEASE", key, candidate, "HOLDS", "0");
    } catch (RuntimeException again) {
      if (again != failure && !showsGrantIsGone(again)) {
        failure.addSuppressed(again);
      }
    }
  }

  /** Sends a command about this grant, and returns null if the grant is gone. */
  private Object sendAsHolder(String command, String... options) {
    String[] arguments = new String[options.length + 4];
    arguments[0] = key;
    arguments[1] = owner.toString();
    System.arraycopy(options, 0, arguments, 2, options.length);
    arguments[options.length + 2] = "TOKEN";
    arguments[options.length + 3] = Long.toString(token);
    try {
      return redis.send(command, arguments);
    } catch (RuntimeException failure) {
      if (!showsGrantIsGone(failure)) {
        throw failure;
      }
      safeUntilNanos = System.nanoTime();
      return null;
    }
  }

  /** Counts from when the request left, less a millisecond for the server's rounding. */
  private void trustFor(long sentAtNanos, long millis) {
    safeUntilNanos = sentAtNanos + Duration.ofMillis(millis - 1).toNanos();
  }

  private static boolean showsGrantIsGone(RuntimeException failure) {
    String reply = String.valueOf(failure.getMessage());
    return reply.startsWith("NOTHELD") || reply.startsWith("WRONGTYPE");
  }
}
