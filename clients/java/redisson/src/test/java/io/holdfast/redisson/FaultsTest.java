package io.holdfast.redisson;

import static io.holdfast.redisson.RLockContract.inThread;
import static io.holdfast.testing.Await.until;
import static java.util.concurrent.CompletableFuture.delayedExecutor;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Holdfast;
import io.holdfast.testing.Group;
import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.RedisException;
import org.redisson.config.Config;

/** A server that stalls, hangs or dies. Each case runs on Redisson itself too. */
@SuppressWarnings("LockNotBeforeTry") // These calls are to fail.
class FaultsTest {
  /** Longer than a test, so a lock that is gone was unlocked. */
  private static final Duration LONG = Duration.ofMinutes(10);

  private static final List<Predicate<RLock>> GUARDS =
      List.of(
          RLock::isHeldByCurrentThread,
          lock -> lock.isLocked() && lock.isHeldByCurrentThread(),
          lock -> lock.getHoldCount() > 0);

  private final Testbed testbed = new Testbed();

  @AfterEach
  void end() {
    testbed.close();
  }

  /** Threads take 20 locks, and each does a guarded unlock once the fault has begun. */
  private static List<Future<Boolean>> unlockDuring(Runnable fault, RedissonClient client)
      throws InterruptedException {
    CountDownLatch locked = new CountDownLatch(20);
    CountDownLatch begun = new CountDownLatch(1);
    List<Future<Boolean>> threads =
        IntStream.range(0, 20)
            .mapToObj(
                at ->
                    inThread(
                        () -> {
                          RLock lock = client.getLock("guarded-" + at);
                          lock.lock();
                          locked.countDown();
                          begun.await();
                          boolean isHeld = GUARDS.get(at % GUARDS.size()).test(lock);
                          if (isHeld) {
                            lock.unlock();
                          }
                          return isHeld;
                        }))
            .toList();
    assertThat(locked.await(60, SECONDS)).isTrue();
    fault.run();
    begun.countDown();
    return threads;
  }

  private static void awaitUnlocked(Server server, List<Future<Boolean>> threads) {
    until("the threads are done", () -> threads.stream().allMatch(Future::isDone));
    until(
        "no lock is left",
        () ->
            server.call("KEYS", "guarded-*").equals(List.of())
                && server.call("KEYS", "lock:*").equals(List.of()));
  }

  @ParameterizedTest
  @EnumSource
  void aGuardedUnlockDuringAStallLeavesNoLock(Deploy deploy) throws Exception {
    Server server = testbed.server();
    Config config = Deploy.config(LONG);
    config.useSingleServer().setAddress(server.url());
    try (Deploy.Instance app = deploy.start(config)) {
      Runnable stall =
          () -> {
            server.pause();
            delayedExecutor(7, SECONDS).execute(server::resume);
          };
      awaitUnlocked(server, unlockDuring(stall, app.client()));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"OLD", "NEW"})
  void aHungPrimaryLeavesNoLockAndAWaitRidesItOut(Deploy deploy) throws Exception {
    Group group = testbed.sentinel(2);
    // Redisson's unlock may be lost with the primary, and its lock then runs out.
    Config config = Deploy.config(deploy == Deploy.OLD ? Duration.ofSeconds(9) : LONG);
    config.useSentinelServers().setMasterName(group.service());
    for (Server sentinel : group.sentinels()) {
      sentinel.call("SENTINEL", "SET", group.service(), "down-after-milliseconds", 2000);
      config.useSentinelServers().addSentinelAddress(sentinel.url());
    }
    Server primary = group.primary("");
    try (Deploy.Instance app = deploy.start(config)) {
      List<Future<Boolean>> threads = unlockDuring(primary::pause, app.client());
      if (deploy == Deploy.NEW) {
        RLock late = app.client().getLock("late");
        late.lock();
        late.unlock();
      }
      until("another is primary", () -> group.primary("").port() != primary.port());
      awaitUnlocked(group.primary(""), threads);
    } finally {
      primary.resume();
    }
  }

  @ParameterizedTest
  @EnumSource
  void onlyOursRefusesALeaseAboveTheServersLimit(Deploy deploy) {
    Server server = testbed.server("lock.max-lease-ms 15000");
    try (Deploy.Instance app = deploy.start(server, LONG)) {
      RLock lock = app.client().getLock("k");
      if (deploy == Deploy.OLD) {
        lock.lock(60, SECONDS);
        lock.unlock();
      } else {
        assertThatThrownBy(() -> lock.lock(60, SECONDS)).hasMessageContaining("lock.max-lease-ms");
      }
      assertThat(lock.isLocked()).isFalse();
      assertThat(lock.tryLock()).as("the watchdog's lease shrinks").isTrue();
    }
  }

  @ParameterizedTest
  @EnumSource
  void withTheServerDownEveryWaiterThrows(Deploy deploy) {
    Server server = testbed.server();
    try (Deploy.Instance app = deploy.start(server, LONG)) {
      RedissonClient client = app.client();
      server.kill();
      // More than could fail within the test's patience, a few at a time.
      List<Future<Long>> waiters =
          IntStream.range(0, 80)
              .mapToObj(at -> inThread(client.getFencedLock("k")::lockAndGetToken))
              .toList();
      Future<String> permit = inThread(client.getPermitExpirableSemaphore("s")::acquire);
      assertThatThrownBy(client.getLock("c")::lock).isInstanceOf(RedisException.class);
      until("all have ended", () -> waiters.stream().allMatch(Future::isDone) && permit.isDone());
      waiters.forEach(it -> assertThatThrownBy(it::get).hasCauseInstanceOf(RedisException.class));
      assertThatThrownBy(permit::get).hasCauseInstanceOf(RedisException.class);
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"OLD", "BOTH"})
  void aLongWaitKeepsItsPlaceInAFairLocksQueue(Deploy deploy) throws Exception {
    Server server = testbed.server();
    try (Deploy.Instance app = deploy.start(server, LONG);
        Deploy.Instance old = Deploy.OLD.start(server, LONG)) {
      RLock held = old.client().getFairLock("k");
      held.lock();
      Future<Void> first = app.client().getFairLock("k").lockAsync(-1);
      until("one waits", () -> server.call("LLEN", "redisson_lock_queue:{k}").equals(1L));
      Future<Void> second = held.lockAsync(-2);
      assertThat(held.tryLockAsync(11, -1, SECONDS, -3).get()).isFalse();
      held.unlock();
      until("one has it", () -> first.isDone() || second.isDone());
      assertThat(second).isNotDone();
    }
  }

  @ParameterizedTest
  @EnumSource
  void withTheServerDownAnInterruptEndsLock(Deploy deploy) throws Exception {
    Server server = testbed.server();
    Config config = Deploy.config(LONG);
    config.useSingleServer().setAddress(server.url()).setRetryAttempts(1000);
    // Whichever client has the first lock would outlast the test.
    Duration timeout = deploy == Deploy.NEW ? LONG : Duration.ofSeconds(4);
    try (Deploy.Instance app = Deploy.OLD.start(config);
        Holdfast patient =
            Holdfast.builder(RedissonTransport.of(app.client())).timeout(timeout).build()) {
      RedissonClient client = deploy.of(app.client(), patient);
      server.kill();
      FutureTask<Boolean> wait =
          new FutureTask<>(
              () -> {
                assertThatThrownBy(client.getLock("k")::lock).isInstanceOf(RedisException.class);
                return Thread.interrupted();
              });
      Thread waiter = new Thread(wait);
      waiter.start();
      until("it waits", () -> waiter.getState().name().endsWith("WAITING"));
      waiter.interrupt();
      assertThat(wait.get(60, SECONDS)).isTrue();
    }
  }
}
