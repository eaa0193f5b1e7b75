package io.holdfast.spring;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.concurrent.locks.Lock;
import java.util.function.UnaryOperator;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.RenewableLockRegistry;

/** For Spring Integration 6, which lacks types that {@link HoldfastLockRegistry} needs. */
@SuppressWarnings("rawtypes") // In that version the interfaces have no type parameter.
public final class Spring6 extends Registry
    implements ExpirableLockRegistry, RenewableLockRegistry {
  private Spring6(Holdfast holdfast, String registryKey, UnaryOperator<NamedLock> options) {
    super(holdfast, registryKey, options);
  }

  /** The same locks as {@link HoldfastLockRegistry} gives, with the client's default lease. */
  public static Spring6 lockRegistry(Holdfast holdfast, String registryKey) {
    return lockRegistry(holdfast, registryKey, lock -> lock);
  }

  /** Every lock has these options, such as {@link NamedLock#lease}. */
  public static Spring6 lockRegistry(
      Holdfast holdfast, String registryKey, UnaryOperator<NamedLock> options) {
    return new Spring6(holdfast, registryKey, options);
  }

  @Override
  public Lock obtain(Object lockKey) {
    return lockFor(lockKey);
  }

  @Override
  public void renewLock(Object lockKey, Duration ttl) {
    lockFor(lockKey).renew(ttl);
  }

  @Override
  RegistryLock newLock(NamedLock renewed, OldLock oldLock) {
    return new RegistryLock(this, renewed, oldLock);
  }
}
