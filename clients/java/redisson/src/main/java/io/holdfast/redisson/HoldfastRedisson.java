package io.holdfast.redisson;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.util.function.UnaryOperator;
import org.redisson.Redisson;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RReadWriteLock;
import org.redisson.config.Config;

/**
 * Gives out Redisson's locks where there is no {@code RedissonClient}. A name is the lock's key. To
 * keep a client and its call sites, use {@link RedissonFacade}.
 *
 * <p>A holder is a thread id on one {@link Holdfast} client. A lock that is taken without a lease
 * is renewed until it is unlocked, and one that is given a lease is not. Failures are {@link
 * org.redisson.client.RedisException}s. These differ from Redisson:
 *
 * <ul>
 *   <li>Every lock is fair, so a waiting writer holds back new readers. A reader that asks to write
 *       fails at once.
 *   <li>Tokens have 16 digits, and a re-entry keeps its token. {@code tryLockAndGetToken()} does
 *       not wait, and {@code lockAndGetToken} honours its lease.
 *   <li>Locking again never shortens a lease. A lease above {@code lock.max-lease-ms} throws.
 *   <li>A wait throws once no server has answered for twice the client's timeout.
 *   <li>{@code forceUnlock()} needs the right to run {@code LOCK.BREAK}.
 *   <li>{@code readLock().isLocked()} is false if the only reader is another thread that also
 *       writes.
 *   <li>A multi-lock's parts can outlast their lease.
 * </ul>
 */
public final class HoldfastRedisson {
  /** {@link LockAdapter} needs one for its superclass. It never connects. */
  private static final Redisson UNUSED = unusedClient();

  private final Locks locks;

  /** The watchdog's lease is Redisson's default, or the server's limit if that is lower. */
  public HoldfastRedisson(Holdfast holdfast) {
    this(holdfast, lock -> lock);
  }

  /**
   * Every lock has these options. {@link NamedLock#lease} stands for Redisson's {@code
   * lockWatchdogTimeout}.
   */
  public HoldfastRedisson(Holdfast holdfast, UnaryOperator<NamedLock> options) {
    requireNonNull(holdfast, "holdfast");
    locks = new Locks(() -> holdfast, UNUSED, requireNonNull(options, "options"));
  }

  @SuppressWarnings("deprecation")
  private static Redisson unusedClient() {
    Config config = new Config().setLazyInitialization(true).setThreads(1).setNettyThreads(1);
    // With its random default, Redisson 3.49 fails to start once in a hundred times.
    config.useSingleServer().setAddress("redis://127.0.0.1:0").setRetryInterval(1000);
    Redisson client = (Redisson) Redisson.create(config);
    client.shutdown(0, 1, SECONDS);
    return client;
  }

  /** A reentrant lock. */
  public RLock getLock(String name) {
    return getFencedLock(name);
  }

  /** The same lock as {@link #getLock}, which is fair. */
  public RLock getFairLock(String name) {
    return getFencedLock(name);
  }

  /** The same lock as {@link #getLock}, with its tokens. A re-entry keeps the token. */
  public RFencedLock getFencedLock(String name) {
    return locks.adapt(name, locks.ofKey(name, false, true));
  }

  /** A writer may also read, and stays a reader after it. A reader cannot become a writer. */
  public RReadWriteLock getReadWriteLock(String name) {
    return Locks.pair(locks.adapt(name, locks.ofKey(name, true, true)), getLock(name));
  }

  /** Takes all of these locks or none. */
  public RLock getMultiLock(RLock... parts) {
    return locks.multiLock(parts);
  }
}
