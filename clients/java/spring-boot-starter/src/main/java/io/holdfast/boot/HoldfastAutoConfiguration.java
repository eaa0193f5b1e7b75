package io.holdfast.boot;

import static org.springframework.beans.factory.config.BeanDefinition.ROLE_INFRASTRUCTURE;

import io.holdfast.Holdfast;
import io.holdfast.shedlock.HoldfastLockProvider;
import io.holdfast.spring.HoldfastLockRegistry;
import io.holdfast.spring.Spring6;
import io.micrometer.core.instrument.binder.MeterBinder;
import net.javacrumbs.shedlock.core.LockProvider;
import org.redisson.api.RedissonClient;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.actuate.autoconfigure.health.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigureOrder;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.context.annotation.Role;
import org.springframework.core.Ordered;
import org.springframework.core.env.Environment;
import org.springframework.integration.support.locks.LockRegistry;

/**
 * Makes a {@link Holdfast} from the application's Redis settings. It takes over the locks of
 * Redisson, {@code RedisLockRegistry} and ShedLock's Redis providers, as {@code holdfast.take}
 * says.
 *
 * <p>A client, registry or provider that is no bean keeps its old locks, unless {@code
 * KeepAliveLockProvider} wraps it. A ShedLock provider's new keys do not pass through its
 * template's key serializer.
 *
 * <p>It comes last, so that a provider or registry from another library's configuration is taken
 * over, and not left out. Its beans are lazy, so an application that takes no locks always starts.
 */
@AutoConfiguration
@AutoConfigureOrder(Ordered.LOWEST_PRECEDENCE)
public final class HoldfastAutoConfiguration {
  @Bean
  @Role(ROLE_INFRASTRUCTURE)
  static Clients holdfastClients(ConfigurableListableBeanFactory beans, Environment environment) {
    return new Clients(beans, HoldfastProperties.of(environment));
  }

  @Bean(Clients.BEAN)
  @Lazy
  @ConditionalOnMissingBean
  Holdfast holdfast(Clients clients) {
    return clients.fromSettings();
  }

  private static String registryKey(Clients clients, Environment environment) {
    String given = clients.properties.registryKey();
    return clients.properties.prefix()
        + (given == null ? environment.getProperty("spring.application.name", "locks") : given);
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(RedissonClient.class)
  static class WithRedisson {
    private WithRedisson() {}

    @Bean
    static RedissonTakeover holdfastRedissonTakeover(Clients clients) {
      return new RedissonTakeover(clients);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(LockRegistry.class)
  static class WithIntegration {
    private WithIntegration() {}

    @Bean
    static RegistryTakeover holdfastRegistryTakeover(Clients clients) {
      return new RegistryTakeover(clients);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(name = RegistryTakeover.DISTRIBUTED_LOCK)
  static class WithIntegration7 {
    @Bean
    @Lazy
    @ConditionalOnMissingBean(LockRegistry.class)
    HoldfastLockRegistry holdfastLockRegistry(
        Holdfast holdfast, Clients clients, Environment environment) {
      return new HoldfastLockRegistry(holdfast, registryKey(clients, environment));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(LockRegistry.class)
  @ConditionalOnMissingClass(RegistryTakeover.DISTRIBUTED_LOCK)
  static class WithIntegration6 {
    @Bean
    @Lazy
    @ConditionalOnMissingBean(LockRegistry.class)
    Spring6 holdfastLockRegistry(Holdfast holdfast, Clients clients, Environment environment) {
      return Spring6.lockRegistry(holdfast, registryKey(clients, environment));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(LockProvider.class)
  static class WithShedLock {
    @Bean
    static ShedLockTakeover holdfastShedLockTakeover(Clients clients) {
      return new ShedLockTakeover(clients);
    }

    @Bean
    @Lazy
    @ConditionalOnMissingBean(LockProvider.class)
    HoldfastLockProvider holdfastLockProvider(Holdfast holdfast, Clients clients) {
      HoldfastProperties properties = clients.properties;
      return new HoldfastLockProvider(holdfast, properties.prefix() + properties.shedlockKey());
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(MeterBinder.class)
  static class WithMicrometer {
    @Bean
    MeterBinder holdfastMeters(Clients clients) {
      return registry -> Meters.bind(clients, registry);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(HealthIndicator.class)
  @ConditionalOnEnabledHealthIndicator("holdfast")
  static class WithHealthOfBoot3 {
    @Bean
    @ConditionalOnMissingBean(name = "holdfastHealthIndicator")
    HealthIndicator holdfastHealthIndicator(Clients clients) {
      return () -> {
        HealthCheck check = HealthCheck.of(clients);
        return Health.status(check.status()).withDetails(check.details()).build();
      };
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(org.springframework.boot.health.contributor.HealthIndicator.class)
  @org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator(
      "holdfast")
  static class WithHealthOfBoot4 {
    @Bean
    @ConditionalOnMissingBean(name = "holdfastHealthIndicator")
    org.springframework.boot.health.contributor.HealthIndicator holdfastHealthIndicator(
        Clients clients) {
      return () -> {
        HealthCheck check = HealthCheck.of(clients);
        return org.springframework.boot.health.contributor.Health.status(check.status())
            .withDetails(check.details())
            .build();
      };
    }
  }
}
