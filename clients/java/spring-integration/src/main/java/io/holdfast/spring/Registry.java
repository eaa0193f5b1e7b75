package io.holdfast.spring;

import static java.util.Objects.requireNonNull;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;
import org.springframework.integration.support.locks.RenewableLockRegistry;
import org.springframework.scheduling.TaskScheduler;

/** What the registries for Spring Integration 6 and 7 share. It names no type that 6 lacks. */
abstract class Registry {
  /** A lock that is held must last, even if its holder has not kept the object. */
  final Set<RegistryLock> held = ConcurrentHashMap.newKeySet();

  /** Null unless times to live are renewed. */
  volatile TaskScheduler renewer;

  /** Each key is the very list that its lock has, so an entry lasts as long as the lock. */
  private final Map<List<String>, WeakReference<RegistryLock>> locks = new WeakHashMap<>();

  private final Holdfast holdfast;
  private final String registryKey;
  private final UnaryOperator<NamedLock> options;
  private RenewableLockRegistry<?> old;

  Registry(Holdfast holdfast, String registryKey, UnaryOperator<NamedLock> options) {
    this.holdfast = requireNonNull(holdfast, "holdfast");
    this.registryKey = requireNonNull(registryKey, "registryKey");
    this.options = requireNonNull(options, "options");
  }

  abstract RegistryLock newLock(NamedLock renewed, OldLock oldLock);

  synchronized RegistryLock lockFor(Object key) {
    // Another object's text might differ between processes, which would then both get in.
    if (!(key instanceof String name)) {
      throw new IllegalArgumentException("a lock's key must be a String, not " + key);
    }
    NamedLock named = options.apply(holdfast.lock(registryKey + ":" + name).failInOutage());
    WeakReference<RegistryLock> known = locks.get(named.keys());
    RegistryLock lock = known == null ? null : known.get();
    if (lock == null) {
      lock = newLock(named, new OldLock(old, name));
      // A put alone would keep the earlier list as the key.
      locks.remove(named.keys());
      locks.put(named.keys(), new WeakReference<>(lock));
    }
    return lock;
  }

  /**
   * For the middle deploy of a migration: each lock is the old registry's, and then this one's. The
   * two must have different keys.
   *
   * @throws IllegalStateException if a lock has been obtained
   */
  public synchronized void takeBoth(RenewableLockRegistry<?> old) {
    if (!locks.isEmpty()) {
      throw new IllegalStateException("the old registry must be given before the first lock");
    }
    this.old = requireNonNull(old, "the old registry");
    shareRenewer();
  }

  private void shareRenewer() {
    if (old != null && renewer != null) {
      old.setRenewalTaskScheduler(renewer);
    }
  }

  /** Any thread may renew a lock that this registry holds. */
  public void renewLock(Object lockKey) {
    lockFor(lockKey).renew(null);
  }

  /**
   * From now on, a lock that is taken with a time to live is renewed too. The client's own threads
   * do that, so a busy scheduler cannot delay it.
   */
  public synchronized void setRenewalTaskScheduler(TaskScheduler scheduler) {
    renewer = requireNonNull(scheduler, "the scheduler");
    shareRenewer();
  }

  /** There is nothing to remove: a lock that is neither held nor referred to is garbage. */
  public void expireUnusedOlderThan(long age) {}
}
