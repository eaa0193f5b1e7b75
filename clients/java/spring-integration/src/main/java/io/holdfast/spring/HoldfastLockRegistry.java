package io.holdfast.spring;

import static java.util.Objects.requireNonNull;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.RenewableLockRegistry;

/**
 * Stands in for Spring Integration's {@code RedisLockRegistry}, and throws the same exceptions. A
 * lock belongs to a thread and a registry, and is reentrant. Its key is {@code REGISTRY-KEY:KEY}.
 *
 * <p>A lock is renewed until it is unlocked, unless it is taken with a time to live. Once it has
 * been lost, its holder can no longer re-enter, so a leader gives up at its next heartbeat.
 */
public final class HoldfastLockRegistry
    implements ExpirableLockRegistry<DistributedLock>, RenewableLockRegistry<DistributedLock> {
  private final Function<Object, NamedLock> locks;
  private final Map<RegistryLock.Slot, ThreadHolds> held = new ConcurrentHashMap<>();

  /** A lock outlives a dead holder by the client's default lease. */
  public HoldfastLockRegistry(Holdfast holdfast, String registryKey) {
    this(holdfast, registryKey, lock -> lock);
  }

  /** A lock outlives a dead holder by {@code expireAfter}. */
  public HoldfastLockRegistry(Holdfast holdfast, String registryKey, Duration expireAfter) {
    this(holdfast, registryKey, lock -> lock.lease(expireAfter));
  }

  /** Every lock has these options, such as {@link NamedLock#ephemeral}. */
  public HoldfastLockRegistry(
      Holdfast holdfast, String registryKey, UnaryOperator<NamedLock> options) {
    this.locks = RegistryLock.named(holdfast, registryKey, options);
  }

  @Override
  public DistributedLock obtain(Object lockKey) {
    return lock(lockKey);
  }

  @Override
  public void renewLock(Object lockKey) {
    lock(lockKey).renew(null);
  }

  /** It never shortens the time to live. */
  @Override
  public void renewLock(Object lockKey, Duration ttl) {
    lock(lockKey).renew(requireNonNull(ttl, "ttl"));
  }

  /** Does nothing, since the registry keeps only the locks that are held. */
  @Override
  public void expireUnusedOlderThan(long age) {}

  private TimedLock lock(Object lockKey) {
    return new TimedLock(locks.apply(lockKey), held);
  }

  private static final class TimedLock extends RegistryLock implements DistributedLock {
    TimedLock(NamedLock renewed, Map<Slot, ThreadHolds> held) {
      super(renewed, held);
    }
  }
}
