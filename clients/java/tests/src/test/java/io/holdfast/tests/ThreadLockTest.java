package io.holdfast.tests;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.FencedLock;
import io.holdfast.FencedReadWriteLock;
import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.LockListener;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import io.holdfast.ReentrantHolder;
import io.holdfast.RefusedException;
import io.holdfast.testing.Await;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.Test;

@SuppressWarnings("LockNotBeforeTry") // Each test has a server of its own.
class ThreadLockTest extends Rig {
  private static boolean anotherThreadGets(Lock lock) {
    return onAnotherThread(
        () -> {
          boolean got = lock.tryLock();
          if (got) {
            lock.unlock();
          }
          return got;
        });
  }

  @Test
  void isReentrantByThreadThroughAnyOfItsObjects() throws Exception {
    Holdfast client = client(Library.JEDIS);
    FencedLock lock = client.lock(KEY).asLock();
    FencedLock twin = client.lock(KEY).asLock();
    lock.lock();
    long token = lock.token();
    assertThat(twin.tryLock()).isTrue();
    twin.lockInterruptibly();
    assertThat(lock.getHoldCount()).isEqualTo(3);
    assertThat(twin.token()).isEqualTo(token);
    assertThat(onAnotherThread(() -> lock.tryLock(20, MILLISECONDS))).isFalse();
    assertThat(client(Library.JEDIS).lock(KEY).asLock().tryLock()).isFalse();

    lock.unlock();
    lock.unlock();
    assertThat(lock.isHeldByCurrentThread()).isTrue();
    assertThat(anotherThreadGets(lock)).isFalse();
    twin.unlock();
    assertThat(lock.isHeldByCurrentThread()).isFalse();
    assertThat(anotherThreadGets(lock)).isTrue();
  }

  @Test
  void onlyItsThreadCanUnlockIt() {
    FencedLock lock = client(Library.JEDIS).lock(KEY).asLock();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
    assertThatThrownBy(lock::token).isInstanceOf(IllegalMonitorStateException.class);
    assertThatThrownBy(lock::newCondition).isInstanceOf(UnsupportedOperationException.class);
    assertThat(onAnotherThread(() -> lock.tryLock())).isTrue();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
    assertThat(server.exists(KEY)).isTrue();
  }

  @Test
  void afterALossEachHoldReportsItAndThenTheThreadStartsAfresh() {
    Holdfast client = client(Library.JEDIS);
    FencedLock lock = client.lock(KEY).asLock();
    lock.lock();
    lock.lock();
    long token = lock.token();
    client.breakLock(KEY);
    assertThatThrownBy(() -> lock.grant().renew(LONG)).isInstanceOf(LockLostException.class);
    assertThatThrownBy(lock::lock).isInstanceOf(LockLostException.class);
    assertThat(lock.isHeldByCurrentThread()).isFalse();
    assertThatThrownBy(lock::unlock).isInstanceOf(LockLostException.class);
    assertThatThrownBy(lock::unlock).isInstanceOf(LockLostException.class);
    lock.lock();
    assertThat(lock.token()).isGreaterThan(token);
  }

  @Test
  void aFixedLeaseThatHasRunOutNeedsNoUnlock() {
    NamedLock brief =
        client(Library.JEDIS).lock(KEY).withoutWatchdog().lease(Duration.ofSeconds(1));
    // So that connecting does not use up the brief lease.
    brief.lease(LONG).tryAcquire().orElseThrow().release();
    FencedLock lock = brief.asLock();
    lock.lock();
    lock.grant().lost().join();
    assertThat(lock.getHoldCount()).isZero();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
  }

  @Test
  void readersShareAndAWaitingWriterKeepsNewOnesOut() {
    FencedReadWriteLock lock = client(Library.JEDIS).lock(KEY).asReadWriteLock();
    lock.readLock().lock();
    assertThat(anotherThreadGets(lock.readLock())).isTrue();
    Task<Boolean> writer = new Task<>(() -> lock.writeLock().tryLock(2, MINUTES));
    awaitWaiters(1);
    assertThat(anotherThreadGets(lock.readLock())).isFalse();
    assertThat(lock.readLock().tryLock()).as("a reader's re-entry").isTrue();
    lock.readLock().unlock();
    assertThat(writer.result).isNotDone();
    lock.readLock().unlock();
    assertThat(writer.result.join()).isTrue();
    assertThat(lock.readLock().tryLock()).isFalse();
  }

  @Test
  void aWriterCanDowngradeButAReaderCannotUpgrade() throws Exception {
    FencedReadWriteLock lock = client(Library.JEDIS).lock(KEY).asReadWriteLock();
    lock.writeLock().lock();
    long token = lock.writeLock().token();
    lock.readLock().lock();
    assertThat(anotherThreadGets(lock.readLock())).isFalse();
    lock.writeLock().unlock();
    assertThat(lock.readLock().token()).isEqualTo(token);
    assertThat(anotherThreadGets(lock.readLock())).isTrue();
    assertThat(anotherThreadGets(lock.writeLock())).isFalse();

    assertThat(lock.writeLock().tryLock(2, MINUTES)).isFalse();
    assertThatThrownBy(lock.writeLock()::lock)
        .isInstanceOfSatisfying(
            RefusedException.class, it -> assertThat(it.code()).isEqualTo("WRONGMODE"));
    lock.readLock().unlock();
    assertThat(server.exists(KEY)).isFalse();
  }

  @Test
  void aCancellationThatCrossesTheGrantLeavesNoMinimumHold() {
    CompletableFuture<Future<?>> call = new CompletableFuture<>();
    LockListener cancelsAtTheGrant =
        new LockListener() {
          @Override
          public void onWait(List<String> keys, String owner, Duration waited, boolean granted) {
            call.join().cancel(true);
          }
        };
    Holdfast client =
        closing(
            Holdfast.builder(Library.JEDIS.transport(server.port()))
                .listener(cancelsAtTheGrant)
                .build());
    call.complete(client.holder("job 7").tryLockAsync(client.lock(KEY).minHold(LONG), LONG));
    Await.until("it is released", () -> server.calls("lock.release") > 0);
    assertThat(server.exists(KEY)).isFalse();
  }

  @Test
  void anAsynchronousWaitTakesNoPlatformThread() throws Exception {
    NamedLock lock = client(Library.JEDIS).lock(KEY);
    Grant obstacle = lock.acquire();
    CompletableFuture<String> waiter =
        lock.acquireAsync(LONG).thenApply(grant -> Thread.currentThread().getClass().getName());
    awaitWaiters(1);
    obstacle.release();
    Await.until("it has the lock", waiter::isDone);
    assertThat(waiter.join()).isEqualTo("java.lang.VirtualThread");
  }

  @Test
  void aHoldersAsynchronousCallsTakeEffectInOrder() throws Exception {
    Holdfast client = client(Library.JEDIS);
    NamedLock lock = client.lock(KEY);
    Grant obstacle = lock.acquire();
    ReentrantHolder holder = client.holder("job 7");
    CompletableFuture<Optional<Grant>> outer = holder.tryLockAsync(lock, LONG);
    CompletableFuture<Optional<Grant>> inner = holder.tryLockAsync(lock, LONG);
    CompletableFuture<Void> unlocked = holder.unlockAsync(lock);
    awaitWaiters(1);
    obstacle.release();
    unlocked.join();
    assertThat(inner.join().orElseThrow().token()).isEqualTo(outer.join().orElseThrow().token());
    assertThat(client.holder("job 7").holdCount(lock)).isOne();
    holder.forget(lock);
    assertThat(server.exists(KEY)).isFalse();
  }
}
