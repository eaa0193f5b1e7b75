package io.holdfast.boot;

import io.holdfast.internal.Settings;
import io.holdfast.shedlock.HoldfastLockProvider;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.support.KeepAliveLockProvider;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.util.ReflectionUtils;

/** Puts a provider with the same settings in the place of each of ShedLock's for Redis. */
final class ShedLockTakeover implements EarlyProcessor {
  static final String REDIS_PROVIDERS = "net.javacrumbs.shedlock.provider.redis.";

  private final Clients clients;

  ShedLockTakeover(Clients clients) {
    this.clients = clients;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (bean instanceof KeepAliveLockProvider) {
      LockProvider wrapped = Settings.read(bean, "wrapped", LockProvider.class);
      new DirectFieldAccessor(bean).setPropertyValue("wrapped", replacementOf(wrapped, name));
      return bean;
    }
    return bean instanceof LockProvider provider ? replacementOf(provider, name) : bean;
  }

  private LockProvider replacementOf(LockProvider old, String name) {
    if (old.getClass().getName().startsWith("io.holdfast.shedlock.")) {
      return old;
    } else if (!old.getClass().getName().startsWith(REDIS_PROVIDERS)) {
      Clients.LOG.warn("'{}' keeps its own locks: it is not one of ShedLock's for Redis", name);
      return old;
    } else if (!clients.takesOver(name)) {
      return old;
    }
    boolean isShell =
        ReflectionUtils.findField(old.getClass(), "internalRedisLockProvider") != null;
    Object settings = isShell ? Settings.read(old, "internalRedisLockProvider", Object.class) : old;
    // Two environments may share a server, and must not then share their locks.
    String prefix =
        clients.properties.prefix()
            + Settings.read(settings, "keyPrefix", String.class)
            + ":"
            + Settings.read(settings, "environment", String.class);
    HoldfastLockProvider ours = new HoldfastLockProvider(clients.replacing(sourceIn(old)), prefix);
    return clients.takesBoth() ? ours.takingBoth(old) : ours;
  }

  /** Each provider keeps its connection in a place of its own. Null if none is found. */
  private static Object sourceIn(Object holder) {
    String type = holder.getClass().getName();
    if (Transports.isSource(holder)) {
      return holder;
    } else if (type.endsWith("RedisTemplate")) {
      return Settings.read(holder, "connectionFactory", Object.class);
    }
    List<Object> found = new ArrayList<>();
    ReflectionUtils.doWithFields(
        holder.getClass(),
        field -> {
          ReflectionUtils.makeAccessible(field);
          Object value = field.get(holder);
          found.add(value == null ? null : sourceIn(value));
        },
        field ->
            type.startsWith(REDIS_PROVIDERS)
                && !Modifier.isStatic(field.getModifiers())
                && !field.isSynthetic());
    return found.stream().filter(source -> source != null).findFirst().orElse(null);
  }
}
