package io.holdfast.boottests;

import static io.holdfast.testing.Await.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Holdfast;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.shedlock.HoldfastLockProvider;
import io.holdfast.testing.Server;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.locks.Lock;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.provider.redis.spring.RedisLockProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** The application closes while its own scheduler runs a job. */
class ShutdownTest extends Rig {
  private final Server server = testbed.server();

  /** It is made before the locks' beans, so Spring would destroy it after them. */
  static final class Scheduler extends ThreadPoolTaskScheduler {
    private static final long serialVersionUID = 1;

    final transient CountDownLatch destroying = new CountDownLatch(1);

    @Override
    public void destroy() {
      destroying.countDown();
      super.destroy();
    }
  }

  static class OldProvider {
    @Bean
    LockProvider provider(RedisConnectionFactory redis) {
      return new RedisLockProvider(redis);
    }
  }

  static class OwnClient {
    @Bean
    Holdfast holdfast(LettuceConnectionFactory redis) {
      return Holdfast.create(LettuceTransport.of(redis.getRequiredNativeClient()));
    }
  }

  private ConfigurableApplicationContext start(
      Library library, Scheduler scheduler, String take, boolean hasOwnClient) {
    var application =
        start(
            library,
            context -> {
              context.registerBean(Scheduler.class, () -> scheduler);
              context.registerBean(OldProvider.class);
              if (hasOwnClient) {
                context.registerBean(OwnClient.class);
              }
            },
            at(server, "holdfast.take=" + take));
    application.getBean(Scheduler.class);
    return application;
  }

  private static Scheduler patient() {
    Scheduler scheduler = new Scheduler();
    scheduler.setWaitForTasksToCompleteOnShutdown(true);
    scheduler.setAwaitTerminationSeconds(60);
    return scheduler;
  }

  @ParameterizedTest
  @CsvSource({"LETTUCE, false", "LETTUCE, true", "JEDIS, false", "REDISSON, false"})
  void aLastJobKeepsItsLocksAndThenFreesThem(Library library, boolean hasOwnClient)
      throws Exception {
    Scheduler scheduler = patient();
    var application = start(library, scheduler, "new", hasOwnClient);
    Holdfast holdfast = application.getBean(Holdfast.class);
    LockProvider provider = application.getBean(LockProvider.class);
    Future<?> job =
        scheduler.submit(
            () -> {
              SimpleLock fixed = TakeoverTest.job(provider);
              Lock renewed = holdfast.lock("k").lease(Duration.ofSeconds(3)).asLock();
              renewed.lock();
              try {
                scheduler.destroying.await();
                // Spring has closed the application's connections, so this needs a new one.
                server.call("CLIENT", "KILL", "TYPE", "normal");
                long before = server.calls("lock.renew");
                until("it outlasts its lease", () -> server.calls("lock.renew") > before + 3);
              } finally {
                renewed.unlock();
                fixed.unlock();
              }
              return null;
            });
    until("the job runs", () -> server.exists("k"));
    application.close();
    job.get();
    assertThat(server.call("KEYS", "*")).isEqualTo(List.of());
    assertThatThrownBy(holdfast.lock("k")::tryAcquire).hasMessageContaining("closed");
  }

  @Test
  void withoutTheStarterAJobThatOutlastsTheClientStillUnlocks() throws Exception {
    var context = new AnnotationConfigApplicationContext();
    context.registerBean(Scheduler.class, ShutdownTest::patient);
    context.registerBean(
        LettuceConnectionFactory.class,
        () -> new LettuceConnectionFactory(Server.HOST, server.port()));
    context.registerBean(OwnClient.class);
    context.refresh();
    Scheduler scheduler = context.getBean(Scheduler.class);
    Holdfast holdfast = context.getBean(Holdfast.class);
    var times =
        new LockConfiguration(Instant.now(), "j", Duration.ofHours(1), Duration.ofMinutes(5));
    SimpleLock lock = new HoldfastLockProvider(holdfast).lock(times).orElseThrow();
    Future<?> job =
        scheduler.submit(
            () -> {
              scheduler.destroying.await();
              assertThatThrownBy(holdfast.lock("k")::tryAcquire).hasMessageContaining("closed");
              lock.unlock();
              return null;
            });
    context.close();
    job.get();
    assertThat((Long) server.call("TTL", "shedlock:j")).as("lockAtLeastFor").isBetween(1L, 300L);
  }

  @Test
  void theOriginalKeepsALastJobsLockButCannotFreeIt() {
    Scheduler scheduler = patient();
    var application = start(Library.LETTUCE, scheduler, "old", false);
    SimpleLock lock = TakeoverTest.job(application.getBean(LockProvider.class));
    Future<?> job =
        scheduler.submit(
            () -> {
              scheduler.destroying.await();
              lock.unlock();
              return null;
            });
    application.close();
    assertThatThrownBy(job::get).hasStackTraceContaining("LettuceConnectionFactory");
    assertThat(server.exists("job-lock:default:j")).isTrue();
  }

  @Test
  void aJobThatIsNotWaitedForHasAMomentToUnlock() throws Exception {
    var application = start(Library.LETTUCE, patient(), "new", false);
    SimpleLock lock = TakeoverTest.job(application.getBean(LockProvider.class));
    Thread closing = new Thread(application::close);
    closing.start();
    until(
        "only the locks are left to close",
        () -> List.of(closing.getStackTrace()).toString().contains("Clients.destroy"));
    lock.unlock();
    closing.join();
    assertThat(server.call("KEYS", "*")).isEqualTo(List.of());
  }
}
