package io.holdfast.redisson;

import static io.holdfast.redisson.Deploy.BOTH;
import static io.holdfast.redisson.Deploy.NEW;
import static io.holdfast.redisson.Deploy.OLD;
import static io.holdfast.redisson.RedissonFacade.DEFAULT_PREFIX;
import static io.holdfast.testing.Await.until;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import java.io.Serializable;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.redisson.Redisson;
import org.redisson.api.RExecutorService;
import org.redisson.api.RFencedLock;
import org.redisson.api.RFuture;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;
import org.redisson.api.RedissonReactiveClient;
import org.redisson.api.RedissonRxClient;
import org.redisson.api.WorkerOptions;
import org.redisson.api.annotation.RInject;
import org.redisson.config.Config;

/** Instances of neighbouring deploys, side by side on one server. */
@SuppressWarnings("LockNotBeforeTry") // The server goes at the end, and its locks with it.
class MigrationTest {
  private static final Duration LONG = Duration.ofMinutes(10);
  private static final Map<Deploy, Deploy.Instance> INSTANCES = new EnumMap<>(Deploy.class);

  private static final List<BiFunction<RedissonClient, String, RLock>> KINDS =
      List.of(
          RedissonClient::getLock,
          RedissonClient::getFairLock,
          RedissonClient::getSpinLock,
          RedissonClient::getFencedLock,
          (client, name) -> client.getReadWriteLock(name).writeLock(),
          (client, name) -> client.getMultiLock(name, List.<Object>of(1, 2)),
          (client, name) -> client.getMultiLock(client.getLock(name), client.getLock(name + "'")));

  private static Testbed testbed;
  private static Server server;

  @BeforeAll
  static void start() {
    testbed = new Testbed();
    server = testbed.server();
    Stream.of(Deploy.values()).forEach(it -> INSTANCES.put(it, it.start(server, LONG)));
  }

  @AfterAll
  static void stop() {
    INSTANCES.values().forEach(Deploy.Instance::close);
    testbed.close();
  }

  private static RedissonClient on(Deploy deploy) {
    return INSTANCES.get(deploy).client();
  }

  @ParameterizedTest
  @CsvSource({"OLD,BOTH", "BOTH,OLD", "BOTH,NEW", "NEW,BOTH"})
  void neighboursExcludeEachOther(Deploy first, Deploy second) throws Exception {
    String pair = first + "-" + second;
    for (int kind = 0; kind < KINDS.size(); kind++) {
      RLock held = KINDS.get(kind).apply(on(first), pair + kind);
      RLock rival = KINDS.get(kind).apply(on(second), pair + kind);
      held.lock();
      assertThat(rival.tryLock()).as("kind %d", kind).isFalse();
      held.unlock();
      assertThat(rival.tryLock(60, 600, SECONDS)).as("kind %d", kind).isTrue();
      assertThat(held.tryLock()).as("kind %d", kind).isFalse();
    }

    on(first).getReadWriteLock(pair).readLock().lock();
    assertThat(on(second).getReadWriteLock(pair).writeLock().tryLock()).isFalse();
    assertThat(on(second).getReadWriteLock(pair).readLock().tryLock()).isTrue();

    RPermitExpirableSemaphore mine = on(first).getPermitExpirableSemaphore(pair + "s");
    RPermitExpirableSemaphore yours = on(second).getPermitExpirableSemaphore(pair + "s");
    mine.trySetPermits(2);
    String id = mine.acquire(600, SECONDS);
    assertThat(yours.tryAcquire()).isNotNull();
    assertThat(yours.tryAcquire()).isNull();
    assertThat(mine.tryAcquire()).isNull();
    yours.release(id);
    assertThat(yours.tryAcquire()).isNotNull();
  }

  @Test
  void tokensRiseThroughTheDeploysAndBack() {
    List<Long> tokens = new ArrayList<>();
    for (Deploy deploy : List.of(OLD, BOTH, OLD, OLD, BOTH, NEW, BOTH, NEW, OLD)) {
      RFencedLock lock = on(deploy).getFencedLock("tokens");
      Long token = lock.lockAndGetToken();
      tokens.add(token);
      lock.unlock();
      until("Redisson has it", () -> on(OLD).getFencedLock("tokens").getToken().equals(token));
      assertThat(lock.getToken()).isEqualTo(token);
    }
    assertThat(tokens).isSorted().doesNotHaveDuplicates();
  }

  @Test
  void theOldLeaseOutlastsOursHoweverLongOursTook() throws Exception {
    on(NEW).getReadWriteLock("slow").writeLock().lock(1500, MILLISECONDS);
    on(BOTH).getReadWriteLock("slow").readLock().lock(600, SECONDS);
    assertThat((Long) server.call("PEXPIRETIME", "slow"))
        .isGreaterThanOrEqualTo((Long) server.call("PEXPIRETIME", DEFAULT_PREFIX + "slow"));
  }

  @Test
  void aWaitForOursThatEndsOrIsCancelledGivesTheOldLockBack() throws Exception {
    on(NEW).getLock("busy").lock();
    assertThat(on(BOTH).getLock("busy").tryLock(100, MILLISECONDS)).isFalse();
    assertThat(server.exists("busy")).isFalse();
    RFuture<Void> wait = on(BOTH).getLock("busy").lockAsync();
    until(
        "it waits for ours", () -> RLockContract.waitsAtHoldfast(server, DEFAULT_PREFIX + "busy"));
    assertThat(server.exists("busy")).isTrue();
    wait.cancel(true);
    until("the old lock is free", () -> !server.exists("busy"));
  }

  @Test
  void aHolderThatHearsOfLosingOneLockLeavesNeither() {
    for (String lost : List.of("half", DEFAULT_PREFIX + "half")) {
      on(BOTH).getLock("half").lock();
      on(BOTH).getLock("half").lock();
      server.call("DEL", lost);
      assertThat(on(BOTH).getLock("half").isHeldByCurrentThread()).isFalse();
      assertThat(server.call("EXISTS", "half", DEFAULT_PREFIX + "half")).isEqualTo(0L);
    }
  }

  static final class TryingTask implements Callable<Boolean>, Serializable {
    private static final long serialVersionUID = 1;

    @RInject transient RedissonClient client;

    @Override
    public Boolean call() {
      return client.getLock("tasks").tryLock();
    }
  }

  @Test
  void aTaskOfAnExecutorHasTheSameLocks() throws Exception {
    on(NEW).getLock("tasks").lock();
    RExecutorService executor = on(NEW).getExecutorService("executor");
    executor.registerWorkers(WorkerOptions.defaults());
    assertThat(executor.submit(new TryingTask()).get()).isFalse();
    on(NEW).getLock("tasks").unlock();
    assertThat(executor.submit(new TryingTask()).get()).isTrue();
  }

  @Test
  void lockOutlastsAnInterruptWhileTheServersAnswer() throws Exception {
    RLock held = on(OLD).getLock("interrupted");
    held.lock();
    Future<Boolean> waiter =
        RLockContract.inThread(
            () -> {
              Thread.currentThread().interrupt();
              on(BOTH).getLock("interrupted").lock();
              return Thread.interrupted();
            });
    until("it waits", () -> !server.call("PUBSUB", "CHANNELS", "*{interrupted}").equals(List.of()));
    held.unlock();
    assertThat(waiter.get()).isTrue();
  }

  @Test
  void askingAboutAnotherThreadNeverTakesItsLock() throws Exception {
    RLock lock = on(BOTH).getLock("watched");
    Future<Void> holder =
        RLockContract.inThread(
            () -> {
              for (int turn = 0; turn < 200; turn++) {
                lock.lockAsync(-7).get();
                lock.unlockAsync(-7).get();
              }
              return null;
            });
    while (!holder.isDone()) {
      lock.isHeldByThread(-7);
    }
    holder.get();
  }

  @Test
  void aKeyHasTheMappedNameAndTheClientsDatabase() throws Exception {
    Config config = Deploy.config(LONG);
    config
        .useSingleServer()
        .setAddress(server.url())
        .setDatabase(3)
        .setConnectionMinimumIdleSize(1);
    mapNames(config.useSingleServer());
    try (Deploy.Instance app = NEW.start(config)) {
      RLock lock = app.client().getLock("mapped");
      lock.lock();
      assertThat(lock.getName()).isEqualTo("mapped");
      assertThat(server.exists(DEFAULT_PREFIX + "tenant:mapped")).isFalse();
      assertThat(app.holdfast().info(DEFAULT_PREFIX + "tenant:mapped").isLocked()).isTrue();
      assertThat((String) server.call("INFO", "keyspace")).contains("db3:keys=1");
    }
  }

  /** The mapper's type is in another package in Redisson 4. */
  private static void mapNames(Object settings) throws ReflectiveOperationException {
    Class<?> type = settings.getClass().getMethod("getNameMapper").getReturnType();
    InvocationHandler mapper =
        (proxy, method, names) ->
            method.getName().equals("map")
                ? "tenant:" + names[0]
                : names[0].toString().substring(7);
    Object proxy = Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, mapper);
    settings.getClass().getMethod("setNameMapper", type).invoke(settings, proxy);
  }

  /** The client of a later Redisson. */
  interface Later {
    RLock getCleverLock(String name);

    String getId();
  }

  @Test
  void aKindOfLockThatIsNotKnownIsRefused() {
    Redisson real = (Redisson) on(OLD);
    Later later =
        new Later() {
          @Override
          public RLock getCleverLock(String name) {
            return real.getLock(name);
          }

          @Override
          public String getId() {
            return "passed on";
          }
        };
    Later facade =
        new Diversion(real, INSTANCES.get(OLD)::holdfast, "p:", false).standIn(Later.class, later);
    assertThatThrownBy(() -> facade.getCleverLock("k"))
        .isInstanceOf(UnsupportedOperationException.class)
        .hasMessageContaining("getCleverLock");
    assertThat(facade.getId()).isEqualTo("passed on");
    assertThatThrownBy(() -> on(NEW).getPermitExpirableSemaphore("k").rename("other"))
        .isInstanceOf(UnsupportedOperationException.class);
  }

  @Test
  void everyMethodWithALocksNameIsDiverted() {
    for (Class<?> type :
        List.of(RedissonClient.class, RedissonReactiveClient.class, RedissonRxClient.class)) {
      for (Method method : type.getMethods()) {
        assertThat(Diversion.givesLocks(method))
            .as("%s", method)
            .isEqualTo(
                method
                    .getName()
                    .matches(".*Lock|.*PermitExpirable.*|.*ExecutorService|reactive|rxJava"));
      }
    }
  }

  @Test
  void noMethodOfALockIsRedissonsOwn() throws Exception {
    for (Method method : RFencedLock.class.getMethods()) {
      Method ours = LockAdapter.class.getMethod(method.getName(), method.getParameterTypes());
      assertThat(ours.getDeclaringClass()).as("%s", method).isEqualTo(LockAdapter.class);
    }
  }
}
