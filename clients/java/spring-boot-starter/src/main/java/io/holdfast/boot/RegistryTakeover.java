package io.holdfast.boot;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import io.holdfast.internal.Settings;
import io.holdfast.spring.HoldfastLockRegistry;
import io.holdfast.spring.Spring6;
import java.time.Duration;
import java.util.function.UnaryOperator;
import org.springframework.integration.support.locks.RenewableLockRegistry;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.util.ClassUtils;

/** Puts a registry with the same settings in the place of each {@code RedisLockRegistry} bean. */
final class RegistryTakeover implements EarlyProcessor {
  /** Only Spring Integration 7 has it. */
  static final String DISTRIBUTED_LOCK =
      "org.springframework.integration.support.locks.DistributedLock";

  static final String OLD = "org.springframework.integration.redis.util.RedisLockRegistry";
  private static final Duration DEFAULT_EXPIRY = Duration.ofSeconds(60);

  private final Clients clients;

  RegistryTakeover(Clients clients) {
    this.clients = clients;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (!Transports.extendsClass(bean, OLD) || !clients.takesOver(name)) {
      return bean;
    }
    if (!(bean instanceof RenewableLockRegistry<?> old)) {
      throw new IllegalStateException("to replace '" + name + "' needs Spring Integration 6.4");
    }
    RenewableLockRegistry<?> ours = replacementOf(old);
    TaskScheduler renewer = Settings.read(old, "renewalTaskScheduler", TaskScheduler.class);
    if (renewer != null) {
      ours.setRenewalTaskScheduler(renewer);
    }
    return ours;
  }

  private RenewableLockRegistry<?> replacementOf(RenewableLockRegistry<?> old) {
    Object template = Settings.read(old, "redisTemplate", Object.class);
    Holdfast holdfast =
        clients.replacing(Settings.read(template, "connectionFactory", Object.class));
    String key = clients.properties.prefix() + Settings.read(old, "registryKey", String.class);
    Object given = Settings.read(old, "expireAfter", Object.class);
    Duration expiry = given instanceof Long millis ? Duration.ofMillis(millis) : (Duration) given;
    // As in the client, only a lease that nobody chose shrinks to the server's limit.
    UnaryOperator<NamedLock> options =
        lock -> expiry.equals(DEFAULT_EXPIRY) ? lock : lock.lease(expiry);
    if (ClassUtils.isPresent(DISTRIBUTED_LOCK, old.getClass().getClassLoader())) {
      HoldfastLockRegistry ours = new HoldfastLockRegistry(holdfast, key, options);
      if (clients.takesBoth()) {
        ours.takeBoth(old);
      }
      return ours;
    }
    Spring6 ours = Spring6.lockRegistry(holdfast, key, options);
    if (clients.takesBoth()) {
      ours.takeBoth(old);
    }
    return ours;
  }
}
