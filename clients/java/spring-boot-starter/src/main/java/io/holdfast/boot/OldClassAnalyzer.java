package io.holdfast.boot;

import org.springframework.beans.factory.BeanNotOfRequiredTypeException;
import org.springframework.beans.factory.NoSuchBeanDefinitionException;
import org.springframework.boot.diagnostics.FailureAnalysis;
import org.springframework.boot.diagnostics.FailureAnalyzer;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;

/** Names the cure when a bean that has been taken over is asked for by its old class. */
@Order(Ordered.HIGHEST_PRECEDENCE)
final class OldClassAnalyzer implements FailureAnalyzer {
  @Override
  public FailureAnalysis analyze(Throwable failure) {
    Class<?> wanted = wantedBy(NestedExceptionUtils.getMostSpecificCause(failure));
    String instead = wanted == null ? null : interfacesOf(wanted.getName());
    if (instead == null) {
      return null;
    }
    return new FailureAnalysis(
        "Holdfast's starter replaces each %s bean, so none can be injected by that class.%n%n%s"
            .formatted(wanted.getSimpleName(), failure.getMessage()),
        "Inject it as " + instead + ".",
        failure);
  }

  private static Class<?> wantedBy(Throwable cause) {
    if (cause instanceof BeanNotOfRequiredTypeException wrongType) {
      return wrongType.getRequiredType();
    }
    return cause instanceof NoSuchBeanDefinitionException missing ? missing.getBeanType() : null;
  }

  private static String interfacesOf(String type) {
    if (type.equals("org.redisson.Redisson")) {
      return "RedissonClient";
    } else if (type.equals(RegistryTakeover.OLD)) {
      return "LockRegistry, ExpirableLockRegistry or RenewableLockRegistry";
    }
    return type.startsWith(ShedLockTakeover.REDIS_PROVIDERS) ? "LockProvider" : null;
  }
}
