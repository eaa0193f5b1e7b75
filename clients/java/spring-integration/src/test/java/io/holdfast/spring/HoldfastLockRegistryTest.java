package io.holdfast.spring;

import static io.holdfast.testing.Await.until;
import static java.util.concurrent.CompletableFuture.runAsync;
import static java.util.concurrent.CompletableFuture.supplyAsync;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Holdfast;
import io.holdfast.testing.Proxy;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.LockRegistry;

@SuppressWarnings("LockNotBeforeTry") // The server goes when a test ends, and its locks with it.
class HoldfastLockRegistryTest extends Rig {
  private static final Duration LEASE = Duration.ofSeconds(3);

  private final Holdfast holdfast = connect();
  private final HoldfastLockRegistry here = new HoldfastLockRegistry(holdfast, "app");
  private final HoldfastLockRegistry there = new HoldfastLockRegistry(holdfast, "app");

  @Test
  void aLockBelongsToOneThreadOfOneRegistry() throws Exception {
    LockRegistry<DistributedLock> registry = new HoldfastLockRegistry(holdfast, "app");
    DistributedLock lock = registry.obtain("k");
    lock.lock();
    assertThat(registry.executeLocked("k", () -> server.exists("app:k"))).isTrue();
    assertThat(supplyAsync(lock::tryLock).get()).isFalse();
    assertThatThrownBy(runAsync(lock::unlock)::get).hasCauseInstanceOf(IllegalStateException.class);
    assertThatThrownBy(() -> there.executeLocked("k", Duration.ofMillis(50), () -> {}))
        .isInstanceOf(TimeoutException.class);
    registry.obtain("k").unlock();
    assertThat(server.exists("app:k")).isFalse();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void aTimeToLiveEndsTheLockAndItsHolderHearsOfIt() throws Exception {
    DistributedLock lock = here.obtain("k");
    lock.lock(Duration.ofSeconds(1));
    assertThat(there.obtain("k").tryLock(60, SECONDS)).isTrue();
    assertThat(lock.tryLock()).isFalse();
    assertThatThrownBy(() -> here.renewLock("k")).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(lock::unlock).isInstanceOf(ConcurrentModificationException.class);
    there.obtain("k").unlock();
    assertThat(lock.tryLock()).isTrue();
  }

  @Test
  void renewingAndReenteringLengthenTheTimeToLive() throws Exception {
    assertThat(here.obtain("k").tryLock(Duration.ZERO, Duration.ofSeconds(20))).isTrue();
    here.renewLock("k");
    assertThat(holdfast.info("app:k").remaining().toSeconds()).isBetween(21L, 60L);
    here.renewLock("k", Duration.ofMinutes(5));
    assertThat(holdfast.info("app:k").remaining().toMinutes()).isBetween(2L, 5L);
    here.obtain("k").lock(Duration.ofHours(1));
    here.expireUnusedOlderThan(0);
    here.obtain("k").unlock();
    assertThat(holdfast.info("app:k").remaining().toMinutes()).isBetween(6L, 60L);
    here.obtain("k").unlock();
    assertThat(server.exists("app:k")).isFalse();
  }

  @Test
  void anInterruptEndsAWait() throws Exception {
    there.obtain("k").lock();
    FutureTask<Boolean> wait = new FutureTask<>(() -> here.executeLocked("k", () -> true));
    Thread waiter = new Thread(wait);
    waiter.start();
    until("it waits", () -> holdfast.info("app:k").waiterCount() == 1);
    waiter.interrupt();
    assertThatThrownBy(wait::get).hasCauseInstanceOf(InterruptedException.class);
    until("it has left", () -> holdfast.info("app:k").waiterCount() == 0);
  }

  @Test
  void aLockIsKeptOnlyWhileItIsHeldOrReferredTo() {
    here.obtain("held").lock();
    WeakReference<Object> unused = new WeakReference<>(here.obtain("unused"));
    until(
        "it is collected",
        () -> {
          System.gc();
          return unused.get() == null;
        });
    here.obtain("held").unlock();
    assertThat(server.exists("app:held")).isFalse();
  }

  @Test
  void badKeysAreRefused() {
    server.call("SET", "app:old", "1");
    assertThatThrownBy(here.obtain("old")::lock)
        .isInstanceOf(CannotAcquireLockException.class)
        .hasMessageContaining("WRONGTYPE");
    assertThatThrownBy(() -> here.obtain(7)).hasMessageContaining("must be a String");
  }

  @Test
  void aLeaderKeepsOneGrantUntilItYieldsOrStops() {
    var ann = stand("ann", here);
    until("ann leads", ann.getContext()::isLeader);
    long term = holdfast.info("app:leader").holders().get(0).token();
    var bob = stand("bob", there);
    until("several heartbeats pass", () -> server.calls("lock.renew") > 5);
    assertThat(holdfast.info("app:leader").holders().get(0).token()).isEqualTo(term);
    assertThat(events).containsExactly("ann leads");
    ann.stop();
    until("bob leads", () -> events.contains("bob leads") && events.contains("ann follows"));
    bob.getContext().yield();
    until("bob leads anew", () -> events.size() == 5);
    assertThat(events).endsWith("bob follows", "bob leads");
    bob.stop();
    until("nobody leads", () -> !server.exists("app:leader"));
  }

  @Test
  void aLeaderWhoseLockIsBrokenStepsDownLongBeforeItsRenewal() {
    var ann = stand("ann", new HoldfastLockRegistry(holdfast, "app", Duration.ofHours(1)));
    until("ann leads", () -> events.contains("ann leads"));
    holdfast.breakLock("app:leader");
    until("ann leads anew", () -> events.size() == 3);
    assertThat(events).containsExactly("ann leads", "ann follows", "ann leads");
    ann.stop();
    until("nobody leads", () -> !server.exists("app:leader") && events.size() == 4);
    ann.start();
    until("ann leads on another thread", () -> events.size() == 5);
  }

  @Test
  void aLeaderStaysThroughAnOutageThatItsLeaseOutlasts() throws Exception {
    Proxy proxy = testbed.proxy(server);
    stand("ann", new HoldfastLockRegistry(connect(proxy.url(), Duration.ofSeconds(1)), "app"));
    until("ann leads", () -> events.contains("ann leads"));
    proxy.cut();
    assertThat(there.obtain("leader").tryLock(2, SECONDS)).isFalse();
    long beats = server.calls("lock.renew");
    proxy.heal();
    until("the heartbeats are back", () -> server.calls("lock.renew") > beats + 2);
    assertThat(events).containsExactly("ann leads");
  }

  @Test
  void aLeaderThatIsCutOffStepsDownWithoutWaitingForAReply() {
    Proxy proxy = testbed.proxy(server);
    Holdfast patient = connect(proxy.url(), Duration.ofHours(1));
    stand("ann", new HoldfastLockRegistry(patient, "app", LEASE));
    until("ann leads", () -> events.contains("ann leads"));
    stand("bob", there);
    proxy.stall();
    until("bob leads", () -> events.contains("bob leads"));
    until("ann follows", () -> events.contains("ann follows"));
    proxy.heal();
  }
}
