package io.holdfast.tests;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.FencedLock;
import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import io.holdfast.testing.Await;
import io.holdfast.testing.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class InterruptTest extends Rig {
  /** A grant that leaked would outlast the test. */
  private NamedLock lock(Library library) {
    return client(library).lock(KEY).lease(Duration.ofHours(1));
  }

  @OnAllThreads
  void endsAWaitAndLeavesTheQueue(Library library, ThreadKind kind) throws Exception {
    NamedLock lock = lock(library);
    Grant held = lock.acquire();
    Task<Grant> waiter = new Task<>(kind, lock::acquire);
    awaitWaiters(1);
    waiter.thread.interrupt();
    assertThatThrownBy(waiter.result::join).hasCauseInstanceOf(InterruptedException.class);
    awaitWaiters(0);
    held.release();
    assertThat(server.exists(KEY)).isFalse();
  }

  @OnBoth
  void endsAWaitOnAServerThatIsSilent(Library library) throws Exception {
    Proxy proxy = testbed.proxy(server);
    NamedLock lock = client(library.transport(proxy.port())).lock(KEY);
    lock.acquire();
    Task<Grant> waiter = new Task<>(lock::acquire);
    awaitWaiters(1);
    proxy.stall();
    waiter.thread.interrupt();
    assertThatThrownBy(waiter.result::join).hasCauseInstanceOf(InterruptedException.class);
    proxy.heal();
    awaitWaiters(0);
  }

  @OnBoth
  void oneThatIsAlreadySetStopsOnlyTheCallsThatWait(Library library) {
    NamedLock lock = lock(library);
    Thread.currentThread().interrupt();
    assertThatThrownBy(lock::acquire).isInstanceOf(InterruptedException.class);
    assertThat(server.calls("lock.acquire")).isZero();

    Thread.currentThread().interrupt();
    try (Grant grant = lock.tryAcquire().orElseThrow()) {
      grant.renew(LONG);
    }
    assertThat(Thread.interrupted()).isTrue();
    assertThat(server.exists(KEY)).isFalse();
  }

  @OnAllThreads
  void staysSetWhileLockKeepsItsPlace(Library library, ThreadKind kind) throws Exception {
    NamedLock lock = lock(library);
    Grant held = lock.acquire();
    Task<Boolean> first =
        new Task<>(
            kind,
            () -> {
              lock.asLock().lock();
              return Thread.interrupted();
            });
    awaitWaiters(1);
    CompletableFuture<Grant> second = lock.acquireAsync(LONG);
    awaitWaiters(2);
    long asked = server.calls("lock.acquire");
    first.thread.interrupt();
    Await.until(
        "both have asked again",
        () -> server.calls("lock.acquire") > asked + 1 && field("waiter-count").equals(2L));
    held.release();
    assertThat(first.result.join()).isTrue();
    assertThat(second).isNotDone();
  }

  @OnAllThreads
  void isNeverTakenForAFailureOfTheServer(Library library, ThreadKind kind) throws Exception {
    Proxy proxy = testbed.proxy(server);
    Holdfast client = client(library.transport(proxy.port()));
    Grant held = client.lock(KEY).acquire();
    proxy.stall();
    Task<Boolean> release =
        new Task<>(
            kind,
            () -> {
              held.release();
              return Thread.interrupted();
            });
    Await.until("it has begun", () -> !held.isHeld());
    release.thread.interrupt();
    for (Callable<?> wait :
        List.<Callable<?>>of(client.lock("other")::acquire, client.watch(KEY)::next)) {
      Task<?> waiter = new Task<>(kind, wait);
      // Any moment must do. This one is most likely in the middle of connecting.
      LockSupport.parkNanos(MILLISECONDS.toNanos(20));
      waiter.thread.interrupt();
      assertThatThrownBy(waiter.result::join).hasCauseInstanceOf(InterruptedException.class);
    }
    proxy.heal();
    assertThat(release.result.join()).isTrue();
    assertThat(server.exists(KEY)).isFalse();
    Thread.currentThread().interrupt();
    client.close();
    assertThat(Thread.interrupted()).isTrue();
  }

  @OnAllThreads
  @SuppressWarnings("LockNotBeforeTry")
  void atAnyMomentLeaksNothing(Library library, ThreadKind kind) {
    FencedLock lock = lock(library).asLock();
    AtomicBoolean stop = new AtomicBoolean();
    AtomicInteger inside = new AtomicInteger();
    AtomicInteger grants = new AtomicInteger();
    AtomicInteger interrupts = new AtomicInteger();
    Runnable round =
        () -> {
          try {
            lock.lockInterruptibly();
          } catch (InterruptedException e) {
            interrupts.incrementAndGet();
            assertThat(lock.getHoldCount()).isZero();
            return;
          }
          assertThat(inside.incrementAndGet()).isOne();
          lock.lock();
          lock.unlock();
          grants.incrementAndGet();
          inside.decrementAndGet();
          lock.unlock();
        };
    List<Task<Void>> workers =
        Stream.generate(() -> new Task<>(kind, () -> repeat(round, stop))).limit(10).toList();
    Random random = new Random(1);
    long deadline = System.nanoTime() + Duration.ofMinutes(1).toNanos();
    while ((grants.get() < 50 || interrupts.get() < 50) && System.nanoTime() - deadline < 0) {
      LockSupport.parkNanos(random.nextInt(10_000_000));
      workers.get(random.nextInt(workers.size())).thread.interrupt();
    }
    stop.set(true);
    workers.forEach(worker -> worker.result.join());
    assertThat(List.of(grants.get(), interrupts.get())).allMatch(count -> count >= 50);
    awaitFree();
    Await.until("nobody waits", () -> server.info("blocked_clients") == 0);
  }

  private static Void repeat(Runnable round, AtomicBoolean stop) {
    while (!stop.get()) {
      round.run();
    }
    return null;
  }

  @Test
  void aFutureThatTimesOutLeavesTheQueue() throws Exception {
    NamedLock lock = lock(Library.JEDIS);
    Grant held = lock.acquire();
    CompletableFuture<Grant> waiter = lock.acquireAsync(LONG);
    awaitWaiters(1);
    assertThatThrownBy(waiter.orTimeout(1, MILLISECONDS)::join)
        .hasCauseInstanceOf(TimeoutException.class);
    awaitWaiters(0);
    held.release();
    assertThat(server.exists(KEY)).isFalse();
  }
}
