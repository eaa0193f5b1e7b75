package io.holdfast.spring;

import static io.holdfast.testing.Await.until;
import static java.time.Duration.ofSeconds;
import static java.util.concurrent.CompletableFuture.supplyAsync;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.testing.Server;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.RenewableLockRegistry;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** Each case runs on RedisLockRegistry itself, on ours, and on one that takes both locks. */
@SuppressWarnings("LockNotBeforeTry") // The server goes when a test ends, and its locks with it.
class RegistryContractTest extends Rig {
  enum Deploy {
    OLD,
    BOTH,
    NEW
  }

  private Duration idleBetweenTries = Duration.ofMillis(100);

  private RenewableLockRegistry<DistributedLock> start(Deploy deploy) {
    if (deploy == Deploy.OLD) {
      LettuceConnectionFactory redis = new LettuceConnectionFactory(Server.HOST, server.port());
      redis.afterPropertiesSet();
      endings.push(redis::destroy);
      RedisLockRegistry old = new RedisLockRegistry(redis, "old");
      old.setIdleBetweenTries(idleBetweenTries);
      endings.push(old::destroy);
      return old;
    }
    HoldfastLockRegistry ours =
        new HoldfastLockRegistry(connect(server.url(), ofSeconds(5)), "new");
    if (deploy == Deploy.BOTH) {
      ours.takeBoth(start(Deploy.OLD));
    }
    return ours;
  }

  private void awaitFree() {
    until("the lock is free", () -> server.call("EXISTS", "old:k", "new:k").equals(0L));
  }

  private static boolean anotherThreadGets(DistributedLock lock) throws Exception {
    FutureTask<Boolean> attempt = new FutureTask<>(lock::tryLock);
    new Thread(attempt).start();
    return attempt.get();
  }

  @ParameterizedTest
  @EnumSource
  void aRenewalSchedulerKeepsALockPastItsTimeToLive(Deploy deploy) throws Exception {
    ThreadPoolTaskScheduler scheduler = new ThreadPoolTaskScheduler();
    scheduler.initialize();
    endings.push(scheduler::destroy);
    var registry = start(deploy);
    DistributedLock rival = start(deploy).obtain("k");
    registry.setRenewalTaskScheduler(scheduler);
    registry.obtain("k").lock(ofSeconds(2));
    assertThat(rival.tryLock(4, SECONDS)).isFalse();
    registry.obtain("k").unlock();
    assertThat(rival.tryLock()).isTrue();
  }

  @ParameterizedTest
  @EnumSource
  void aSecondThreadStaysOutAfterTheTimeToLive(Deploy deploy) throws Exception {
    var registry = start(deploy);
    DistributedLock lock = registry.obtain("k");
    assertThat(registry.obtain("k")).isSameAs(lock);
    lock.lock(ofSeconds(2));
    awaitFree();
    assertThat(anotherThreadGets(registry.obtain("k"))).isFalse();
    assertThatThrownBy(lock::unlock).isInstanceOf(ConcurrentModificationException.class);
    assertThat(anotherThreadGets(registry.obtain("k"))).isTrue();
  }

  @ParameterizedTest
  @EnumSource
  void aTryAfterALossTakesTheLockAgainIfItIsFree(Deploy deploy) throws Exception {
    DistributedLock lock = start(deploy).obtain("k");
    DistributedLock rival = start(deploy).obtain("k");
    lock.lock(ofSeconds(2));
    assertThat(rival.tryLock(60, SECONDS)).isTrue();
    assertThat(lock.tryLock()).isFalse();
    rival.unlock();
    assertThat(lock.tryLock()).isTrue();
    lock.unlock();
    assertThat(rival.tryLock()).as("the outer hold has it").isFalse();
    lock.unlock();
    assertThat(rival.tryLock()).isTrue();
  }

  @ParameterizedTest
  @EnumSource
  void lockOutlastsAnInterrupt(Deploy deploy) throws Exception {
    // So that the interrupt finds it asleep. During a command, it would fail the original too.
    idleBetweenTries = ofSeconds(3);
    DistributedLock held = start(deploy == Deploy.NEW ? deploy : Deploy.OLD).obtain("k");
    DistributedLock lock = start(deploy).obtain("k");
    held.lock();
    FutureTask<Boolean> work =
        new FutureTask<>(
            () -> {
              lock.lock();
              boolean wasInterrupted = Thread.currentThread().isInterrupted();
              lock.unlock();
              return wasInterrupted;
            });
    Thread waiter = new Thread(work);
    waiter.start();
    until(
        "it waits",
        () ->
            deploy == Deploy.NEW
                ? server.call("LOCK.INFO", "new:k").toString().contains("waited-ms")
                : List.of(waiter.getStackTrace()).toString().matches(".*Thread.sleep.*SpinLock.*"));
    waiter.interrupt();
    held.unlock();
    assertThat(work.get()).isTrue();
    awaitFree();
  }

  @ParameterizedTest
  @EnumSource
  void anotherThreadCanRenew(Deploy deploy) throws Exception {
    var registry = start(deploy);
    assertThatThrownBy(() -> registry.renewLock("k")).isInstanceOf(IllegalStateException.class);
    registry.obtain("k").lock(ofSeconds(30));
    supplyAsync(() -> renew(registry)).get();
    for (Object key : (List<?>) server.call("KEYS", "*")) {
      assertThat((Long) server.call("TTL", key)).isGreaterThan(3000);
    }
    registry.obtain("k").unlock();
  }

  private static Void renew(RenewableLockRegistry<?> registry) {
    registry.renewLock("k", Duration.ofHours(1));
    return null;
  }

  @ParameterizedTest
  @EnumSource
  void withTheServerDownEveryWaiterThrows(Deploy deploy) {
    DistributedLock lock = start(deploy).obtain("k");
    server.kill();
    // More than could fail within the test's patience, one after another.
    List<FutureTask<?>> waiters =
        Stream.<FutureTask<?>>generate(() -> new FutureTask<>(lock::lock, null)).limit(10).toList();
    waiters.forEach(waiter -> new Thread(waiter).start());
    until("all have ended", () -> waiters.stream().allMatch(FutureTask::isDone));
    for (FutureTask<?> waiter : waiters) {
      assertThatThrownBy(waiter::get).hasCauseInstanceOf(CannotAcquireLockException.class);
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"OLD", "NEW"})
  void withTheServerDownAnInterruptedLockThrows(Deploy deploy) {
    var registry =
        deploy == Deploy.OLD
            ? start(deploy)
            : new HoldfastLockRegistry(connect(server.url(), Duration.ofHours(1)), "new");
    server.kill();
    Thread.currentThread().interrupt();
    try {
      assertThatThrownBy(registry.obtain("k")::lock).isInstanceOf(CannotAcquireLockException.class);
    } finally {
      assertThat(Thread.interrupted()).isTrue();
    }
  }

  @ParameterizedTest
  @EnumSource
  void onlyOursRefusesATimeToLiveAboveTheServersLimit(Deploy deploy) {
    server.call("CONFIG", "SET", "lock.max-lease-ms", 15_000);
    DistributedLock lock = start(deploy).obtain("k");
    if (deploy == Deploy.OLD) {
      lock.lock(ofSeconds(60));
      lock.unlock();
    } else {
      assertThatThrownBy(() -> lock.lock(ofSeconds(60)))
          .isInstanceOf(CannotAcquireLockException.class)
          .hasMessageContaining("lock.max-lease-ms");
    }
    assertThat(server.call("DBSIZE")).isEqualTo(0L);
    assertThat(lock.tryLock()).as("the default lease shrinks").isTrue();
  }

  @ParameterizedTest
  @CsvSource({"OLD,BOTH", "BOTH,OLD", "BOTH,NEW", "NEW,BOTH"})
  void leadersOfNeighbouringDeploysTakeTurns(Deploy first, Deploy second) throws Exception {
    var ann = stand("ann", start(first));
    until("ann leads", () -> events.contains("ann leads"));
    var registry = start(second);
    assertThat(registry.obtain("leader").tryLock(1, SECONDS)).isFalse();
    stand("bob", registry);
    ann.stop();
    until("bob leads", () -> events.contains("bob leads"));
    assertThat(start(first).obtain("leader").tryLock(1, SECONDS)).isFalse();
  }

  @Test
  void theOldLockIsTakenAgainIfItRanOutDuringTheWaitForOurs() {
    start(Deploy.NEW).obtain("k").lock(ofSeconds(4));
    start(Deploy.BOTH).obtain("k").lock(ofSeconds(3));
    assertThat(server.call("EXISTS", "old:k", "new:k")).isEqualTo(2L);
  }

  @Test
  void aHolderThatLosesTheOldLockToAnotherGivesOursUp() {
    DistributedLock lock = start(Deploy.BOTH).obtain("k");
    lock.lock();
    server.call("SET", "old:k", "another");
    assertThat(lock.tryLock()).isFalse();
    assertThat(server.exists("new:k")).isFalse();
    assertThatThrownBy(lock::unlock).isInstanceOf(ConcurrentModificationException.class);
  }
}
