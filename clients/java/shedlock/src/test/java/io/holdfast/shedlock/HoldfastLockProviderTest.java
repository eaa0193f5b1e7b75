package io.holdfast.shedlock;

import static io.holdfast.testing.Await.until;
import static java.time.Duration.ZERO;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Holdfast;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import net.javacrumbs.shedlock.core.DefaultLockingTaskExecutor;
import net.javacrumbs.shedlock.core.LockAssert;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockExtender;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.LockingTaskExecutor;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.provider.redis.spring.RedisLockProvider;
import net.javacrumbs.shedlock.support.LockException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import redis.clients.jedis.JedisPooled;

class HoldfastLockProviderTest {
  private static final String KEY = "shedlock:job";

  private final Testbed testbed = new Testbed();
  private final Server server = testbed.server();
  private final JedisPooled jedis = new JedisPooled(server.url());
  private final JedisConnectionFactory spring =
      new JedisConnectionFactory(new RedisStandaloneConfiguration(Server.HOST, server.port()));
  private final Holdfast holdfast = Holdfast.create(JedisTransport.of(jedis));
  private final LockProvider provider = new HoldfastLockProvider(holdfast);
  private final LockingTaskExecutor executor = new DefaultLockingTaskExecutor(provider);

  @AfterEach
  void end() {
    holdfast.close();
    jedis.close();
    spring.destroy();
    testbed.close();
  }

  private static LockConfiguration job(Duration atMost, Duration atLeast) {
    return new LockConfiguration(Instant.now(), "job", atMost, atLeast);
  }

  private SimpleLock lock(Duration atMost, Duration atLeast) {
    return provider.lock(job(atMost, atLeast)).orElseThrow();
  }

  private LockProvider original() {
    spring.afterPropertiesSet();
    return new RedisLockProvider(spring);
  }

  private Duration remaining() {
    return holdfast.info(KEY).remaining();
  }

  @Test
  void aLockLastsAtMostItsTimeAndIsNotReentrant() {
    SimpleLock lock = lock(ofMinutes(10), ZERO);
    assertThat(remaining()).isBetween(ofMinutes(9), ofMinutes(10));
    assertThat(provider.lock(job(ofMinutes(10), ZERO))).isEmpty();
    assertThat(new HoldfastLockProvider(holdfast, "other").lock(job(ofMinutes(1), ZERO)))
        .isPresent();
    lock.unlock();
    assertThat(server.exists(KEY)).isFalse();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void theExecutorRunsAJobOnceAndUnlockingShortensTheLockToItsMinimum() {
    AtomicInteger runs = new AtomicInteger();
    Runnable task =
        () -> {
          LockAssert.assertLocked();
          runs.incrementAndGet();
        };
    IntStream.range(0, 6)
        .parallel()
        .forEach(host -> executor.executeWithLock(task, job(ofMinutes(60), ofMinutes(5))));
    assertThat(runs).hasValue(1);
    assertThat(remaining()).isBetween(ofMinutes(4), ofMinutes(5));
  }

  @Test
  void theMinimumCountsFromTheGrantHoweverLateThatCame() {
    Instant longAgo = Instant.now().minusSeconds(3600);
    var delayed = new LockConfiguration(longAgo, "job", ofMinutes(10), ofMinutes(5));
    provider.lock(delayed).orElseThrow().unlock();
    assertThat(remaining()).isBetween(ofMinutes(4), ofMinutes(5));
  }

  @Test
  void aJobCanExtendBothTimes() {
    Runnable task =
        () -> {
          LockExtender.extendActiveLock(ofMinutes(60), ofMinutes(3));
          assertThat(remaining()).isGreaterThan(ofMinutes(59));
        };
    executor.executeWithLock(task, job(ofMinutes(10), ofMinutes(8)));
    assertThat(remaining()).isBetween(ofMinutes(2), ofMinutes(3));
    assertThat(holdfast.info(KEY).holders()).isEmpty();
  }

  @Test
  void extendingCanShortenTheLock() {
    SimpleLock first = lock(ofMinutes(10), ZERO);
    assertThat(first.extend(ofMillis(200), ZERO)).isPresent();
    assertThatThrownBy(first::unlock).isInstanceOf(IllegalStateException.class);
    until("it ends", () -> !server.exists(KEY));
  }

  @Test
  void aJobThatOverranOrWasBrokenLeavesItsSuccessorAlone() {
    SimpleLock overran = lock(ofSeconds(1), ofSeconds(1));
    until("it ends", () -> !server.exists(KEY));
    SimpleLock overranToo = lock(ofSeconds(1), ZERO);
    until("it ends", () -> !server.exists(KEY));
    SimpleLock broken = lock(ofMinutes(1), ofMinutes(1));
    holdfast.breakLock(KEY);
    SimpleLock brokenToo = lock(ofMinutes(1), ZERO);
    holdfast.breakLock(KEY);
    lock(ofMinutes(10), ZERO);
    overran.unlock();
    broken.unlock();
    assertThat(overranToo.extend(ofMinutes(60), ZERO)).isEmpty();
    assertThat(brokenToo.extend(ofMinutes(60), ZERO)).isEmpty();
    assertThat(remaining()).isBetween(ofMinutes(9), ofMinutes(10));
  }

  @Test
  void aTimeAboveTheServersLongestLeaseIsRefused() {
    server.call("CONFIG", "SET", "lock.max-lease-ms", 15_000);
    assertThat(original().lock(job(ofMinutes(10), ZERO))).isPresent();
    assertThatThrownBy(() -> lock(ofMinutes(10), ZERO))
        .isInstanceOf(LockException.class)
        .hasMessageContaining("lock.max-lease-ms");
    SimpleLock lock = lock(ofSeconds(15), ZERO);
    assertThatThrownBy(() -> lock.extend(ofMinutes(10), ZERO)).isInstanceOf(LockException.class);
    lock.unlock();
    assertThat(server.exists(KEY)).isFalse();
  }

  @Test
  void theMiddleDeployExcludesBothOfItsNeighbours() {
    LockProvider old = original();
    LockProvider both = new HoldfastLockProvider(holdfast).takingBoth(old);
    LockConfiguration job = job(ofMinutes(10), ZERO);
    for (LockProvider neighbour : List.of(old, provider)) {
      SimpleLock theirs = neighbour.lock(job).orElseThrow();
      assertThat(both.lock(job)).isEmpty();
      theirs.unlock();
      SimpleLock mine = both.lock(job).orElseThrow().extend(ofMinutes(60), ZERO).orElseThrow();
      assertThat(neighbour.lock(job)).isEmpty();
      assertThat(remaining()).isGreaterThan(ofMinutes(59));
      assertThat((Long) server.call("TTL", "job-lock:default:job")).isGreaterThan(3500);
      mine.unlock();
      assertThat(server.call("DBSIZE")).isEqualTo(0L);
    }
  }

  @Test
  void theConstructorsOptionsReachTheLock() {
    LockProvider bound = new HoldfastLockProvider(holdfast, "shedlock", it -> it.ephemeral(ZERO));
    assertThat(bound.lock(job(ofMinutes(1), ZERO))).isPresent();
    assertThat(server.call("LOCK.INFO", KEY).toString()).contains("ephemeral, 1");
  }

  @Test
  void anErrorIsNotTakenForABusyLock() {
    server.call("SET", KEY, "1");
    assertThatThrownBy(() -> provider.lock(job(ofMinutes(1), ZERO)))
        .isInstanceOf(LockException.class)
        .hasMessageContaining("WRONGTYPE");
  }
}
