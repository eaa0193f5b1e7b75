package io.holdfast.redisson;

import static java.util.Objects.requireNonNull;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.util.function.UnaryOperator;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RReadWriteLock;

/**
 * Stands in for a {@code RedissonClient} where it gives out locks. A name is the lock's key.
 *
 * <p>A holder is a thread id on one {@link Holdfast} client. A lock that is taken without a lease
 * is renewed until it is unlocked, and one that is given a lease is not. Failures are {@link
 * org.redisson.client.RedisException}s.
 */
public final class HoldfastRedisson {
  private final Holdfast holdfast;
  private final UnaryOperator<NamedLock> options;

  /** The watchdog keeps the client's default lease. */
  public HoldfastRedisson(Holdfast holdfast) {
    this(holdfast, lock -> lock);
  }

  /**
   * Every lock has these options. {@link NamedLock#lease} stands for Redisson's {@code
   * lockWatchdogTimeout}.
   */
  public HoldfastRedisson(Holdfast holdfast, UnaryOperator<NamedLock> options) {
    this.holdfast = requireNonNull(holdfast, "holdfast");
    this.options = requireNonNull(options, "options");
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
    return new LockAdapter(new Holds(holdfast, options.apply(holdfast.lock(name))));
  }

  /** A writer may also read, and stays a reader after it. A reader cannot become a writer. */
  public RReadWriteLock getReadWriteLock(String name) {
    RLock read = new LockAdapter(new Holds(holdfast, options.apply(holdfast.lock(name)).shared()));
    RLock write = getLock(name);
    return new RReadWriteLock() {
      @Override
      public RLock readLock() {
        return read;
      }

      @Override
      public RLock writeLock() {
        return write;
      }
    };
  }
}
