package io.holdfast.redisson;

import static io.holdfast.testing.Await.until;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.redisson.RedissonMultiLock;
import org.redisson.api.RFencedLock;
import org.redisson.api.RFuture;
import org.redisson.api.RLock;
import org.redisson.api.RReadWriteLock;
import org.redisson.api.RedissonClient;

/** What Redisson documents of its locks. It runs on Redisson itself, and on the adapter. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Execution(ExecutionMode.CONCURRENT)
@SuppressWarnings("LockNotBeforeTry") // The server goes at the end, and its locks with it.
abstract class RLockContract {
  static final Duration WATCHDOG = Duration.ofSeconds(3);
  private static final long PATIENCE = 60;

  /** What one application instance has. The whole client may be null. */
  record Client(
      Function<String, RLock> lock,
      Function<String, RFencedLock> fenced,
      Function<String, RReadWriteLock> readWrite,
      Function<RLock[], RLock> multi,
      RedissonClient whole,
      Runnable close) {}

  private Testbed testbed;
  private Server server;
  Client here;
  Client there;

  /** A client whose watchdog's lease is {@link #WATCHDOG}. */
  abstract Client connect(Server server);

  @BeforeAll
  void start() {
    testbed = new Testbed();
    server = testbed.server();
    here = connect(server);
    there = connect(server);
  }

  @AfterAll
  void stop() {
    here.close.run();
    there.close.run();
    testbed.close();
  }

  @Test
  void aFreeLockSaysSo() {
    RLock lock = here.lock.apply("free");
    assertThat(lock.getName()).isEqualTo("free");
    assertThat(lock.isLocked()).isFalse();
    assertThat(lock.isHeldByCurrentThread()).isFalse();
    assertThat(lock.getHoldCount()).isZero();
    assertThat(lock.remainTimeToLive()).isEqualTo(-2);
    assertThat(lock.forceUnlock()).isFalse();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
    assertThatThrownBy(lock::newCondition).isInstanceOf(UnsupportedOperationException.class);
  }

  @Test
  void onlyTheHoldingThreadOfTheHoldingClientHasTheLock() throws Exception {
    RLock lock = here.lock.apply("mine");
    long me = Thread.currentThread().getId();
    lock.lock();
    assertShutOut(there.lock.apply("mine"));
    assertThat(
            inThread(
                    () -> {
                      assertShutOut(lock);
                      return lock.isHeldByThread(me);
                    })
                .get())
        .isTrue();
    lock.unlock();
    assertThat(lock.isLocked()).isFalse();
  }

  @Test
  void holdsAreCountedAcrossLockObjects() {
    RLock lock = here.lock.apply("nested");
    lock.lock();
    assertThat(here.lock.apply("nested").tryLock()).isTrue();
    assertThat(lock.getHoldCount()).isEqualTo(2);
    lock.unlock();
    assertThat(lock.getHoldCount()).isEqualTo(1);
    assertShutOut(there.lock.apply("nested"));
    here.lock.apply("nested").unlock();
    assertThat(lock.isLocked()).isFalse();
  }

  @Test
  void aWaitEndsAtItsTimeOrAtTheUnlock() throws Exception {
    RLock lock = here.lock.apply("wait");
    RLock other = there.lock.apply("wait");
    lock.lock();
    long began = System.nanoTime();
    assertThat(other.tryLock(300, MILLISECONDS)).isFalse();
    assertThat(Duration.ofNanos(System.nanoTime() - began)).isGreaterThan(Duration.ofMillis(290));
    assertThat(other.tryLock(-1, 5, SECONDS)).isFalse();
    Future<Boolean> waiter = inThread(() -> other.tryLock(Long.MAX_VALUE, 5, SECONDS));
    awaitWaiter("wait");
    lock.unlock();
    assertThat(waiter.get()).isTrue();
  }

  @Test
  void anInterruptEndsAnInterruptibleWait() throws Exception {
    RLock lock = here.lock.apply("interrupt");
    lock.lock();
    FutureTask<Void> wait =
        new FutureTask<>(
            () -> {
              there.lock.apply("interrupt").lockInterruptibly(PATIENCE, SECONDS);
              return null;
            });
    Thread waiter = new Thread(wait);
    waiter.start();
    awaitWaiter("interrupt");
    awaitAsleep(waiter);
    waiter.interrupt();
    assertThatThrownBy(wait::get).hasRootCauseInstanceOf(InterruptedException.class);
    until("the waiter has left", () -> !hasWaiter(server, "interrupt"));
    lock.unlock();
    assertThat(lock.isLocked()).isFalse();
  }

  @Test
  void withoutALeaseTheWatchdogKeepsTheLock() throws Exception {
    here.lock.apply("kept").lock();
    here.lock.apply("kept-1").lock(-1, SECONDS);
    here.lock.apply("kept-inside").lock(2, SECONDS);
    here.lock.apply("kept-inside").lock();
    assertThat(there.lock.apply("kept").tryLock(WATCHDOG.toMillis() + 500, MILLISECONDS)).isFalse();
    for (String name : List.of("kept", "kept-1", "kept-inside")) {
      assertThat(here.lock.apply(name).isHeldByCurrentThread()).as(name).isTrue();
      assertThat(here.lock.apply(name).remainTimeToLive()).isBetween(1L, WATCHDOG.toMillis());
    }
  }

  @Test
  void aGivenLeaseEndsTheLock() throws Exception {
    RLock lock = here.lock.apply("lease");
    RLock other = there.lock.apply("lease");
    lock.lock(1, SECONDS);
    assertThat(other.tryLock(PATIENCE, PATIENCE, SECONDS)).isTrue();
    assertShutOut(lock);
    assertThat(other.remainTimeToLive()).isBetween(WATCHDOG.toMillis() + 1, PATIENCE * 1000);
  }

  @Test
  void aLockThatWasLeftToLapseCanBeTakenAgain() throws Exception {
    RLock lock = here.lock.apply("again");
    assertThat(lock.tryLock(0, 1, SECONDS)).isTrue();
    until("it lapses", () -> !lock.isLocked());
    assertThat(lock.tryLock()).isTrue();
    assertThat(lock.getHoldCount()).isEqualTo(1);
    lock.unlock();
    assertThat(lock.isLocked()).isFalse();
  }

  @Test
  void enteringAgainStartsTheNewLease() {
    RLock lock = here.lock.apply("longer");
    lock.lock(30, SECONDS);
    lock.lock(600, SECONDS);
    assertThat(lock.remainTimeToLive()).isBetween(30_001L, 600_000L);
  }

  @Test
  void theLockOfAClientThatHasGoneComesFree() throws Exception {
    Client brief = connect(server);
    brief.lock.apply("gone").lock();
    brief.close.run();
    assertThat(here.lock.apply("gone").tryLock(PATIENCE, SECONDS)).isTrue();
  }

  @Test
  void forceUnlockEndsEveryHoldAndTheHolderKnowsAtOnce() {
    RLock lock = here.lock.apply("forced");
    lock.lock(PATIENCE, SECONDS);
    lock.lock(PATIENCE, SECONDS);
    assertThat(there.lock.apply("forced").forceUnlock()).isTrue();
    assertThat(lock.isHeldByCurrentThread()).isFalse();
    assertThat(lock.getHoldCount()).isZero();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
  }

  @Test
  void anInnerUnlockNoticesAForceUnlock() {
    RLock lock = here.lock.apply("forced-inner");
    lock.lock();
    lock.lock();
    assertThat(there.lock.apply("forced-inner").forceUnlock()).isTrue();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
  }

  @Test
  void aHolderThatNeverUnlockedABrokenLockStartsAfresh() throws Exception {
    RLock lock = here.lock.apply("afresh");
    List<Callable<Boolean>> ways =
        List.of(lock::tryLock, () -> lock.tryLock(1, SECONDS), () -> lock.tryLockAsync().get());
    lock.lock();
    for (Callable<Boolean> way : ways) {
      assertThat(there.lock.apply("afresh").forceUnlock()).isTrue();
      assertThat(way.call()).isTrue();
      assertThat(lock.getHoldCount()).isEqualTo(1);
    }
    lock.unlock();
    assertThat(lock.isLocked()).isFalse();
  }

  @Test
  void asyncCallsNameTheirHolderByThreadId() throws Exception {
    RLock lock = here.lock.apply("async");
    lock.lockAsync(-7).get();
    assertThat(inThread(() -> lock.tryLockAsync(-7).get()).get()).isTrue();
    assertThat(lock.isHeldByThreadAsync(-7).get()).isTrue();
    assertThat(lock.tryLockAsync(50, 5000, MILLISECONDS, -8).get()).isFalse();
    assertThat(lock.getHoldCountAsync().get()).isZero();
    assertThatThrownBy(lock.unlockAsync(-8)::get)
        .hasCauseInstanceOf(IllegalMonitorStateException.class);
    RFuture<Void> next = lock.lockAsync(PATIENCE, SECONDS);
    lock.unlockAsync(-7).get();
    assertThat(next.isDone()).isFalse();
    inThread(() -> lock.unlockAsync(-7).get()).get();
    next.get();
    assertThat(lock.remainTimeToLiveAsync().get()).isGreaterThan(WATCHDOG.toMillis());
    lock.unlock();
    assertThat(lock.isLockedAsync().get()).isFalse();
  }

  @Test
  void overlappingAsyncCallsOfOneHolderEachAddAHold() throws Exception {
    RLock lock = here.lock.apply("overlap");
    for (RFuture<Void> call : List.of(lock.lockAsync(), lock.lockAsync(), lock.lockAsync())) {
      call.get();
    }
    assertThat(lock.getHoldCount()).isEqualTo(3);
    for (RFuture<Void> call : List.of(lock.unlockAsync(), lock.unlockAsync(), lock.unlockAsync())) {
      call.get();
    }
    assertThat(lock.isLocked()).isFalse();
  }

  @Test
  void aCancelledWaitKeepsNothing() throws Exception {
    RLock lock = here.lock.apply("cancel");
    lock.lock();
    RFuture<Void> wait = there.lock.apply("cancel").lockAsync(600, SECONDS);
    awaitWaiter("cancel");
    assertThat(wait.cancel(true)).isTrue();
    lock.unlock();
    until("the waiter has left", () -> !hasWaiter(server, "cancel"));
    assertThat(lock.tryLock(PATIENCE, SECONDS)).isTrue();
  }

  @Test
  void threadsOfTwoClientsTakeTurns() throws Exception {
    AtomicInteger counter = new AtomicInteger();
    List<Future<Void>> threads = new ArrayList<>();
    for (Client client : List.of(here, there, here, there)) {
      RLock lock = client.lock.apply("turns");
      threads.add(
          inThread(
              () -> {
                for (int turn = 0; turn < 20; turn++) {
                  lock.lock();
                  int seen = counter.get();
                  assertThat(lock.isHeldByCurrentThread()).isTrue();
                  counter.set(seen + 1);
                  lock.unlock();
                }
                return null;
              }));
    }
    for (Future<Void> thread : threads) {
      thread.get();
    }
    assertThat(counter).hasValue(80);
  }

  @Test
  void eachHolderGetsAHigherToken() throws Exception {
    RFencedLock lock = here.fenced.apply("fenced");
    RFencedLock other = there.fenced.apply("fenced");
    assertThat(lock.getToken()).isZero();
    Long first = lock.lockAndGetToken();
    assertThat(lock.getToken()).isEqualTo(first);
    assertThat(other.getTokenAsync().get()).isEqualTo(first);
    assertThat(other.tryLockAndGetToken(50, MILLISECONDS)).isNull();
    Long nested = lock.tryLockAndGetToken(0, SECONDS);
    assertThat(nested).isGreaterThanOrEqualTo(first);
    lock.unlock();
    lock.unlock();
    Long second = other.lockAndGetTokenAsync(1, SECONDS).get();
    assertThat(second).isGreaterThan(nested);
    Long third = lock.tryLockAndGetToken(PATIENCE, PATIENCE, SECONDS);
    assertThat(third).isGreaterThan(second);
    assertThat(other.getToken()).isEqualTo(third);
  }

  @Test
  void readersShareAndAWriterIsAlone() {
    RReadWriteLock lock = here.readWrite.apply("shared");
    RReadWriteLock other = there.readWrite.apply("shared");
    lock.readLock().lock();
    assertThat(other.readLock().tryLock()).isTrue();
    assertThat(other.readLock().isLocked()).isTrue();
    assertThat(other.writeLock().isLocked()).isFalse();
    other.readLock().unlock();
    assertThat(other.writeLock().tryLock()).isFalse();
    lock.readLock().unlock();
    other.writeLock().lock();
    assertThat(lock.readLock().tryLock()).isFalse();
    assertThat(lock.readLock().isLocked()).isFalse();
    assertShutOut(lock.writeLock());
    assertThatThrownBy(other.readLock()::unlock).isInstanceOf(IllegalMonitorStateException.class);
  }

  @Test
  void aWriterCanBecomeAReaderButNotTheReverse() throws Exception {
    RReadWriteLock lock = here.readWrite.apply("down");
    RLock reader = there.readWrite.apply("down").readLock();
    lock.writeLock().lock();
    lock.readLock().lock();
    assertThat(lock.readLock().isLocked()).isTrue();
    assertThat(lock.readLock().getHoldCount()).isEqualTo(1);
    assertThat(reader.tryLock()).isFalse();
    lock.writeLock().unlock();
    assertThat(lock.writeLock().isHeldByCurrentThread()).isFalse();
    assertThat(lock.writeLock().tryLock()).isFalse();
    assertThat(lock.writeLock().tryLock(50, MILLISECONDS)).isFalse();
    assertThat(lock.writeLock().tryLockAsync().get()).isFalse();
    assertThat(lock.readLock().isHeldByCurrentThread()).isTrue();
    assertThat(reader.tryLock()).isTrue();
  }

  @Test
  void forceUnlockEndsOnlyItsOwnMode() {
    RReadWriteLock lock = here.readWrite.apply("modes");
    lock.writeLock().lock();
    assertThat(lock.readLock().forceUnlock()).isFalse();
    assertThat(lock.writeLock().forceUnlock()).isTrue();
    lock.readLock().lock();
    there.readWrite.apply("modes").readLock().lock();
    assertThat(lock.writeLock().forceUnlock()).isFalse();
    assertThat(lock.readLock().forceUnlock()).isTrue();
    assertThat(lock.writeLock().tryLock()).isTrue();
  }

  @Test
  void aReaderWhoseLockWasBrokenCanAskToWrite() throws Exception {
    RReadWriteLock lock = here.readWrite.apply("stale");
    lock.readLock().lock();
    assertThat(there.readWrite.apply("stale").readLock().forceUnlock()).isTrue();
    lock.writeLock().lockAsync().get();
    assertThat(lock.readLock().getHoldCount()).isZero();
    assertThat(lock.writeLock().getHoldCount()).isEqualTo(1);
  }

  @Test
  void anInnerUnlockStartsTheLeaseAgain() {
    RLock lock = here.lock.apply("restart");
    lock.lock(600, SECONDS);
    lock.lock(600, SECONDS);
    long before = lock.remainTimeToLive();
    until("some of the lease is gone", () -> lock.remainTimeToLive() < before - 2000);
    long least = lock.remainTimeToLive();
    lock.unlock();
    assertThat(lock.remainTimeToLive()).isGreaterThan(least);
  }

  @Test
  void theGreatestLeaseIsTaken() {
    RLock lock = here.lock.apply("greatest");
    lock.lock(Integer.MAX_VALUE, SECONDS);
    assertThat(Duration.ofMillis(lock.remainTimeToLive()).toDays()).isGreaterThan(364);
  }

  @Test
  void aMultiLockHoldsEachPartForItsLease() throws Exception {
    for (Function<RLock[], RLock> multi : List.of(here.multi, RedissonMultiLock::new)) {
      RLock[] parts = {here.lock.apply("multi-a"), here.readWrite.apply("multi-b").writeLock()};
      RLock both = multi.apply(parts);
      assertThat(both.tryLock(20, 600, SECONDS)).isTrue();
      assertThat(both.isHeldByCurrentThread()).isTrue();
      assertThat(parts).allMatch(part -> part.remainTimeToLive() > 500_000);
      assertShutOut(there.lock.apply("multi-a"));
      both.unlock();
      both.lockAsync(600, SECONDS, -7).get();
      assertThat(parts).allMatch(part -> part.remainTimeToLive() > 500_000);
      both.unlockAsync(-7).get();
      assertThat(parts).noneMatch(RLock::isLocked);
    }
  }

  @Test
  void aMultiLockThatWaitsLetsGoOfItsOtherParts() throws Exception {
    RLock first = there.lock.apply("meet-a");
    RLock second = there.lock.apply("meet-b");
    RLock both =
        here.multi.apply(new RLock[] {here.lock.apply("meet-a"), here.lock.apply("meet-b")});
    second.lock();
    assertThat(both.tryLock(100, MILLISECONDS)).isFalse();
    assertThat(first.isLocked()).isFalse();
    RFuture<Void> wait = both.lockAsync(-7);
    awaitWaiter("meet-b");
    first.lock();
    first.unlock();
    second.unlock();
    wait.get();
    assertThat(first.tryLock()).isFalse();
  }

  static boolean waitsAtHoldfast(Server server, String key) {
    List<?> info = (List<?>) server.call("LOCK.INFO", key);
    return !info.get(info.indexOf("waiter-count") + 1).equals(0L);
  }

  /** Whether the server knows of a client that waits for this lock. */
  abstract boolean hasWaiter(Server server, String name);

  private void awaitWaiter(String name) {
    until("somebody waits", () -> hasWaiter(server, name));
  }

  /** Redisson reports an interrupt in the middle of a command as a RedisException. */
  void awaitAsleep(Thread waiter) {}

  private static void assertShutOut(RLock lock) {
    assertThat(lock.isLocked()).isTrue();
    assertThat(lock.isHeldByCurrentThread()).isFalse();
    assertThat(lock.getHoldCount()).isZero();
    assertThat(lock.tryLock()).isFalse();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
  }

  static <T> Future<T> inThread(Callable<T> work) {
    FutureTask<T> task = new FutureTask<>(work);
    new Thread(task).start();
    return task;
  }
}
