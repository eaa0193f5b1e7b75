package io.holdfast.spring;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.springframework.integration.support.locks.LockRegistry;

/** For Spring Integration 6, which lacks types that {@link HoldfastLockRegistry} needs. */
@SuppressWarnings("rawtypes") // In that version the interface has no type parameter.
public final class Spring6 {
  private Spring6() {}

  /** The same locks as {@link HoldfastLockRegistry} gives, with the client's default lease. */
  public static LockRegistry lockRegistry(Holdfast holdfast, String registryKey) {
    return lockRegistry(holdfast, registryKey, lock -> lock);
  }

  /** Every lock has these options, such as {@link NamedLock#lease}. */
  public static LockRegistry lockRegistry(
      Holdfast holdfast, String registryKey, UnaryOperator<NamedLock> options) {
    Function<Object, NamedLock> locks = RegistryLock.named(holdfast, registryKey, options);
    Map<RegistryLock.Slot, ThreadHolds> held = new ConcurrentHashMap<>();
    return key -> new RegistryLock(locks.apply(key), held);
  }
}
