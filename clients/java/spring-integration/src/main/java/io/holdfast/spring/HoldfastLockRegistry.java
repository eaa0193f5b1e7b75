package io.holdfast.spring;

import static java.util.Objects.requireNonNull;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.function.UnaryOperator;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.RenewableLockRegistry;

/**
 * Stands in for Spring Integration's {@code RedisLockRegistry}, and throws the same exceptions. A
 * lock belongs to a thread and a registry, and is reentrant. Its key is {@code REGISTRY-KEY:KEY}.
 *
 * <p>A lock is renewed until it is unlocked, unless it is taken with a time to live. If a renewed
 * lock is lost, its holder's next {@code tryLock} is false, so a leader gives up at its heartbeat.
 * Keep {@code heartBeatMillis} below a tenth of {@code expireAfter}, as it is by default.
 *
 * <p>Locking again or renewing never shortens a lease. A time above {@code lock.max-lease-ms}
 * throws. So does a wait, once no server has answered for twice the client's timeout.
 */
public final class HoldfastLockRegistry extends Registry
    implements ExpirableLockRegistry<DistributedLock>, RenewableLockRegistry<DistributedLock> {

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
    super(holdfast, registryKey, options);
  }

  @Override
  public DistributedLock obtain(Object lockKey) {
    return (DistributedLock) lockFor(lockKey);
  }

  /** It never shortens the time to live. */
  @Override
  public void renewLock(Object lockKey, Duration ttl) {
    lockFor(lockKey).renew(requireNonNull(ttl, "ttl"));
  }

  @Override
  RegistryLock newLock(NamedLock renewed, OldLock oldLock) {
    return new TimedLock(this, renewed, oldLock);
  }

  private static final class TimedLock extends RegistryLock implements DistributedLock {
    TimedLock(Registry registry, NamedLock renewed, OldLock oldLock) {
      super(registry, renewed, oldLock);
    }
  }
}
