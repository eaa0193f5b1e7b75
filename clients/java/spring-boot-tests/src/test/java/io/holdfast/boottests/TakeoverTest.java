package io.holdfast.boottests;

import static java.time.Duration.ZERO;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Holdfast;
import io.holdfast.redisson.RedissonFacade;
import io.holdfast.redisson.RedissonTransport;
import io.holdfast.testing.Server;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.provider.redis.spring.RedisLockProvider;
import net.javacrumbs.shedlock.support.KeepAliveLockProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.api.RedissonReactiveClient;
import org.redisson.config.Config;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.support.locks.ExpirableLockRegistry;

/** An application that has its own locks gets the starter, beside Redisson's. */
class TakeoverTest extends Rig {
  private final Server server = testbed.server();

  static class OldLocks {
    @Bean
    RedisLockRegistry registry(RedisConnectionFactory redis) {
      return new RedisLockRegistry(redis, "orders", 600_000);
    }

    @Bean
    LockProvider provider(RedisConnectionFactory redis) {
      return new RedisLockProvider(redis, "staging");
    }

    @Bean
    ScheduledExecutorService timer() {
      return Executors.newSingleThreadScheduledExecutor();
    }

    @Bean
    LockProvider keptAlive(RedisConnectionFactory redis, ScheduledExecutorService timer) {
      return new KeepAliveLockProvider(new RedisLockProvider(redis), timer);
    }
  }

  static class OwnClient {
    @Bean
    Holdfast holdfast(RedissonClient redisson) {
      return Holdfast.builder(RedissonTransport.of(redisson)).label("mine").build();
    }
  }

  static Lock obtain(ApplicationContext application, String key) {
    return application.getBean(ExpirableLockRegistry.class).obtain(key);
  }

  static SimpleLock job(LockProvider provider) {
    return provider
        .lock(new LockConfiguration(Instant.now(), "j", ofMinutes(10), ZERO))
        .orElseThrow();
  }

  private static List<Object> keys(Server server) {
    return List.copyOf((List<?>) server.call("KEYS", "*"));
  }

  @ParameterizedTest
  @CsvSource({"old, true, false", "'', true, true", "' New ', false, true"})
  @SuppressWarnings("LockNotBeforeTry")
  void thePropertySaysWhichLocksAreTaken(String take, boolean takesOld, boolean takesNew) {
    configuresAll = true;
    var application =
        start(
            Library.REDISSON,
            context -> context.registerBean(OldLocks.class),
            at(server, "holdfast.take=" + take, "spring.main.lazy-initialization=false"));
    Lock plain = application.getBean(RedissonClient.class).getLock("plain");
    var reactive = application.getBean(RedissonReactiveClient.class).getLock("reactive");
    plain.lock();
    reactive.lock(7).block();
    obtain(application, "k").lock();
    List<SimpleLock> jobs =
        application.getBeansOfType(LockProvider.class).values().stream()
            .map(it -> job(it))
            .toList();

    List<String> names =
        List.of("plain", "reactive", "orders:k", "job-lock:staging:j", "job-lock:default:j");
    List<Object> expected = new ArrayList<>(takesOld ? names : List.of());
    names.stream().filter(name -> takesNew).forEach(name -> expected.add(PREFIX + name));
    assertThat(keys(server)).hasSameElementsAs(expected);
    assertThat((Long) server.call("TTL", (takesNew ? PREFIX : "") + "orders:k")).isGreaterThan(500);

    plain.unlock();
    reactive.unlock(7).block();
    obtain(application, "k").unlock();
    jobs.forEach(SimpleLock::unlock);
    application.getBean(StringRedisTemplate.class).opsForValue().set("cached", "1");
    assertThat(keys(server)).contains("cached").doesNotContainAnyElementsOf(expected);
  }

  @Test
  void withoutOldLocksThereIsARegistryAndAProvider() {
    var application = start(Library.LETTUCE, at(server, "spring.application.name=shop"));
    assertThat(obtain(application, "k").tryLock()).isTrue();
    SimpleLock job = job(application.getBean(LockProvider.class));
    assertThat(keys(server))
        .containsExactlyInAnyOrder(PREFIX + "shop:k", PREFIX + "job-lock:default:j");
    job.unlock();
    obtain(application, "k").unlock();
  }

  /** By its name, it would come after the starter's. */
  @AutoConfiguration
  static class CompanyLibrary {
    @Bean
    @ConditionalOnMissingBean
    LockProvider provider(RedisConnectionFactory redis) {
      return new RedisLockProvider(redis, "company");
    }
  }

  @ImportAutoConfiguration(CompanyLibrary.class)
  static class WithCompanyLibrary {}

  @Test
  void aProviderThatAnotherLibraryConfiguresIsTakenOverAndNotLeftOut() {
    var application =
        start(
            Library.LETTUCE, context -> context.registerBean(WithCompanyLibrary.class), at(server));
    SimpleLock job = job(application.getBean(LockProvider.class));
    assertThat(keys(server))
        .containsExactlyInAnyOrder("job-lock:company:j", PREFIX + "job-lock:company:j");
    job.unlock();
  }

  @Test
  void theApplicationsOwnClientIsUsedAndMayComeFromRedisson() {
    var application =
        start(Library.REDISSON, context -> context.registerBean(OwnClient.class), at(server));
    Lock lock = application.getBean(RedissonClient.class).getLock("k");
    assertThat(lock.tryLock()).isTrue();
    assertThat(server.call("LOCK.INFO", PREFIX + "k").toString()).contains("mine:");
    lock.unlock();
  }

  @Test
  void eachRedissonKeepsItsLocksOnItsOwnServer() {
    Server other = testbed.server();
    Config config = new Config();
    config.useSingleServer().setAddress(other.url());
    RedissonClient second = Redisson.create(config);
    var application =
        start(
            Library.LETTUCE,
            context -> {
              context.registerBean("second", RedissonClient.class, () -> second);
              context.registerBean("bare", RedissonReactiveClient.class, second::reactive);
            },
            at(server));
    Lock lock = application.getBean(RedissonClient.class).getLock("k");
    assertThat(lock.tryLock()).isTrue();
    assertThat(keys(other)).containsExactlyInAnyOrder("k", PREFIX + "k");
    assertThatThrownBy(() -> application.getBean("bare"))
        .hasMessageContaining("cannot take over the locks of 'bare'");
    lock.unlock();
    Consumer<GenericApplicationContext> registered =
        context -> context.getBeanFactory().registerSingleton("ready", second);
    assertThatThrownBy(() -> start(Library.LETTUCE, registered, at(server)))
        .hasMessageContaining("cannot take over the locks of 'ready'");
    second.shutdown();
  }

  record NeedsRedisson(RedissonClient client) implements BeanPostProcessor {}

  @Test
  void aClientThatAPostProcessorNeedsIsTakenOverToo() {
    var application =
        start(
            Library.LETTUCE,
            context -> {
              Config config = new Config();
              config.useSingleServer().setAddress(server.url());
              context.registerBean(
                  RedissonClient.class,
                  () -> Redisson.create(config),
                  it -> it.setDestroyMethodName("shutdown"));
              context.registerBean(NeedsRedisson.class);
            },
            at(server));
    assertThat(RedissonFacade.isFacade(application.getBean(NeedsRedisson.class).client())).isTrue();
  }
}
