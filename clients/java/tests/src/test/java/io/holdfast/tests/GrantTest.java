package io.holdfast.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatNullPointerException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Grant;
import io.holdfast.Holder;
import io.holdfast.Holdfast;
import io.holdfast.Leader;
import io.holdfast.LeaderWatch;
import io.holdfast.LockBusyException;
import io.holdfast.LockListener;
import io.holdfast.LockLostException;
import io.holdfast.LockLostException.Reason;
import io.holdfast.NamedLock;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.testing.Await;
import io.holdfast.testing.Proxy;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class GrantTest extends Rig {
  @OnBoth
  void holdsUntilClosed(Library library) throws Exception {
    Holdfast client = client(library);
    NamedLock lock = client.lock(KEY);
    long first;
    try (Grant grant = lock.acquire(LONG)) {
      first = grant.token();
      assertThat((Long) server.call("LOCK.CHECK", KEY, first)).isPositive();
      assertThat(client.info(KEY).holders()).map(Holder::owner).containsExactly(grant.owner());
      assertThat(lock.tryAcquire()).isEmpty();
      assertThatThrownBy(() -> lock.acquire(Duration.ofMillis(20)))
          .isInstanceOf(LockBusyException.class);
    }
    assertThat(server.exists(KEY)).isFalse();
    assertThat(lock.acquire().token()).isGreaterThan(first);
  }

  @Test
  void closesTwiceButReleasesOnce() throws Exception {
    Grant grant = client(Library.JEDIS).lock(KEY).acquire();
    grant.release();
    grant.close();
    assertThat(grant.isHeld()).isFalse();
    assertThat(grant.remaining()).isZero();
    assertThatIllegalStateException().isThrownBy(grant::release);
    assertThatThrownBy(grant.lost()::join).hasCauseInstanceOf(CancellationException.class);
    assertThat(server.calls("lock.release")).isOne();
  }

  @OnBoth
  void reportsALossWhileTheServerIsSilentAndBeforeTheLeaseEnds(Library library) throws Exception {
    Proxy proxy = testbed.proxy(server);
    NamedLock lock = client(library.transport(proxy.port())).lock(KEY);
    Grant grant = lock.lease(Duration.ofSeconds(3)).notice(Duration.ofMillis(1500)).acquire();
    CompletableFuture<Long> toldAt = grant.lost().thenApply(loss -> System.nanoTime());
    proxy.stall();
    assertThat(grant.lost().join().reason()).isEqualTo(Reason.NOT_RENEWED);
    assertThat(toldAt.join() - grant.safeUntilNanos()).isNegative();
    assertThatThrownBy(grant::check)
        .isInstanceOf(LockLostException.class)
        .hasMessageContaining("not renewed: the server did not answer");
  }

  @Test
  void oneCallersTimeoutHidesNoLossFromAnother() throws Exception {
    Holdfast client = client(Library.JEDIS);
    Grant grant = client.lock(KEY).acquire();
    CompletableFuture<LockLostException> patient = grant.lost();
    grant.lost().cancel(true);
    assertThat(client.breakLock(KEY, grant.token())).isTrue();
    assertThatThrownBy(grant::release).isInstanceOf(LockLostException.class);
    assertThat(patient.join().reason()).isEqualTo(Reason.NOT_HELD);
  }

  @Test
  void aCallbackThatBlocksDelaysNoRenewal() throws Exception {
    Holdfast client = client(Library.JEDIS);
    Grant kept = client.lock(KEY).lease(Duration.ofSeconds(3)).acquire();
    Grant brief = client.lock("brief").maxHold(Duration.ofMillis(500)).acquire();
    Runnable block = () -> Await.until("it is renewed", () -> server.calls("lock.renew") > 0);
    brief.lost().thenRun(block).join();
    assertThat(brief.lost().join().reason()).isEqualTo(Reason.MAX_HOLD);
    kept.release();
  }

  @OnBoth
  void hasAnAsynchronousFormOfEachCall(Library library) {
    Holdfast client = client(library);
    NamedLock lock = client.lock(KEY);
    Grant first = lock.acquireAsync(LONG).join();
    assertThat(lock.tryAcquireAsync(Duration.ZERO).join()).isEmpty();
    assertThatThrownBy(lock.acquireAsync(Duration.ofMillis(5))::join)
        .hasCauseInstanceOf(LockBusyException.class);
    first.renewAsync(Duration.ofHours(1)).join();
    assertThat(first.remaining()).isGreaterThan(Duration.ofMinutes(50));
    first.reenterAsync(lock).join().releaseAsync().join();
    first.downgradeAsync().join();
    assertThat(client.infoAsync(KEY).join().isShared()).isTrue();

    Grant resumed = client.resumeAsync(first.export()).join();
    assertThat(resumed.token()).isEqualTo(first.token());
    resumed.releaseAfterAsync(LONG).join();
    assertThat(client.info(KEY).holders()).isEmpty();
    assertThat(client.info(KEY).isLocked()).isTrue();
    assertThat(client.breakLockAsync(KEY).join()).isTrue();
    assertThat(server.exists(KEY)).isFalse();
  }

  @Test
  void aReentryAsksTheServerOnlyForALeaseThatNoWatchdogKeeps() throws Exception {
    NamedLock lock = client(Library.JEDIS).lock(KEY);
    Grant outer = lock.acquire();
    outer.reenter().release();
    outer.reenter(lock.shared()).release();
    assertThat(server.calls("lock.acquire")).isOne();
    assertThat(server.calls("lock.renew") + server.calls("lock.release")).isZero();

    Grant fixed = outer.reenter(lock.withoutWatchdog().lease(Duration.ofHours(1)));
    outer.release();
    assertThat((Long) server.call("PTTL", KEY)).isGreaterThan(3_000_000);
    fixed.release();
    assertThat(server.exists(KEY)).isFalse();
  }

  @Test
  void aReentryGetsNoMoreThanTheGrantHasEvenAfterAResume() throws Exception {
    Holdfast client = client(Library.JEDIS);
    NamedLock lock = client.lock(KEY);
    Grant first = lock.permits(8, 3).acquire();
    Consumer<Grant> assertBounded =
        grant -> {
          grant.reenter(lock.permits(9, 2)).release();
          for (NamedLock more : List.of(lock, lock.permits(7, 3), lock.permits(8, 4))) {
            assertThatThrownBy(() -> grant.reenter(more)).hasMessageContaining("WRONGMODE");
          }
        };
    assertBounded.accept(first);
    assertBounded.accept(client.resume(first.export()));
  }

  @Test
  void aLossThatSurfacesTwiceInOneBlockSaysWhy() throws Exception {
    Grant grant =
        client(Library.JEDIS).lock(KEY).withoutWatchdog().lease(Duration.ofSeconds(1)).acquire();
    grant.lost().join();
    assertThatThrownBy(
            () -> {
              try (grant) {
                grant.check();
              }
            })
        .isInstanceOf(LockLostException.class)
        .hasMessageContaining("not renewed: its renewal is manual");
  }

  @OnBoth
  void aThousandKeysOfAnyTextAreRenewedAndReleased(Library library) throws Exception {
    List<String> keys = IntStream.range(0, 1000).mapToObj(n -> "ключ \r\n{} 🔒" + n).toList();
    try (Grant grant = client(library).lock(keys).acquire()) {
      grant.renew(Duration.ofHours(1));
      assertThat((Long) server.call("PTTL", keys.get(999))).isGreaterThan(3_000_000);
    }
    assertThat(server.call("DBSIZE")).isEqualTo(0L);
  }

  @OnBoth
  void aWatchFollowsTheLeaderAndACancelledCallMissesNothing(Library library) throws Exception {
    Holdfast client = client(library);
    LeaderWatch watch = client.watch(KEY);
    assertThat(watch.next()).isEmpty();
    CompletableFuture<Optional<Leader>> abandoned = watch.nextAsync();
    Await.until("it watches", () -> server.info("blocked_clients") == 1);
    abandoned.cancel(true);
    Await.until("it has stopped", () -> server.info("blocked_clients") == 0);

    Grant leader = client.lock(KEY).acquire();
    assertThat(watch.next().orElseThrow().owner()).isEqualTo(leader.owner());
    CompletableFuture<Grant> heir = client.lock(KEY).acquireAsync(LONG);
    awaitWaiters(1);
    CompletableFuture<Optional<Leader>> change = watch.nextAsync();
    leader.release();
    assertThat(change.join().orElseThrow().token()).isEqualTo(heir.join().token());
    heir.join().release();
    assertThat(watch.next()).isEmpty();
  }

  @OnBoth
  void closingTheClientEndsItsWaitsAndLeavesTheReleaseToTheHolder(Library library)
      throws Exception {
    Holdfast client = client(library);
    NamedLock lock = client.lock(KEY);
    Grant held = lock.acquire();
    List<CompletableFuture<Grant>> waits =
        Stream.generate(() -> lock.acquireAsync(LONG)).limit(20).toList();
    awaitWaiters(8);
    client.close();
    assertThat(held.lost().join().reason()).isEqualTo(Reason.CLIENT_CLOSED);
    waits.forEach(it -> assertThatThrownBy(it::join).hasMessageContaining("client is closed"));
    assertThatIllegalStateException().isThrownBy(lock::tryAcquire);
    Await.until("its connections have closed", () -> server.info("connected_clients") == 1);
    assertThat(server.exists(KEY)).isTrue();

    assertThatThrownBy(held::release).isInstanceOf(LockLostException.class);
    assertThat(server.exists(KEY)).isFalse();
    Await.until("the release's has closed too", () -> server.info("connected_clients") == 1);
  }

  @Test
  void aNamedOwnersUnansweredAcquireCannotTakeTheLockAgain() {
    Proxy proxy = testbed.proxy(server);
    Holdfast client = client(Library.JEDIS.transport(proxy.port()));
    proxy.loseReplyTo(KEY);
    assertThat(client.owner("ticket").tryAcquireAsync(client.lock(KEY), LONG).join()).isTrue();
    Await.until("it is barred", () -> server.calls("lock.release") > 0);
    assertThat(client.owner("ticket").releaseAsync(KEY).join()).isTrue();
    assertThatThrownBy(() -> server.call("LOCK.ACQUIRE", KEY, "ticket", LONG.toMillis()))
        .hasMessageContaining("barred");
  }

  @Test
  void closingTheClientLetsABlockingReleaseFinish() throws Exception {
    Proxy proxy = testbed.proxy(server);
    CompletableFuture<Void> resent = new CompletableFuture<>();
    LockListener listener =
        new LockListener() {
          @Override
          public void onResend(List<String> keys, String owner, String code) {
            resent.complete(null);
          }
        };
    Holdfast.Builder builder = Holdfast.builder(Library.JEDIS.transport(proxy.port()));
    Holdfast client = closing(builder.timeout(LONG).listener(listener).build());
    Grant grant = client.lock(KEY).acquire();
    proxy.cut();
    Task<?> release = new Task<>(Executors.callable(grant::release));
    resent.join();
    Task<?> close = new Task<>(Executors.callable(client::close));
    Await.until(
        "it waits, or has closed",
        () -> close.thread.getState() == Thread.State.TIMED_WAITING || close.result.isDone());
    proxy.heal();
    release.result.join();
    close.result.join();
    assertThat(server.exists(KEY)).isFalse();
  }

  @Test
  void aGrantThatCrossesWithACancellationLeavesNoMinimumHold() {
    CompletableFuture<CompletableFuture<Grant>> acquire = new CompletableFuture<>();
    LockListener cancels =
        new LockListener() {
          @Override
          public void onWait(List<String> keys, String owner, Duration waited, boolean granted) {
            acquire.join().cancel(true);
          }
        };
    Holdfast.Builder builder = Holdfast.builder(Library.JEDIS.transport(server.port()));
    NamedLock lock = closing(builder.listener(cancels).build()).lock(KEY);
    acquire.complete(lock.minHold(Duration.ofHours(1)).acquireAsync(LONG));
    Await.until("it is given back", () -> server.calls("lock.release") > 0);
    assertThat(server.exists(KEY)).isFalse();
  }

  @Test
  void aDowngradedSemaphoreHasNoLimitToReenterWith() throws Exception {
    NamedLock lock = client(Library.JEDIS).lock(KEY);
    Grant grant = lock.permits(8, 3).acquire();
    grant.downgrade();
    assertThatThrownBy(
            () -> server.call("LOCK.ACQUIRE", KEY, grant.owner(), 1, "SHARED", "LIMIT", 8))
        .hasMessageContaining("WRONGMODE");
    assertThatThrownBy(grant::reenter).hasMessageContaining("WRONGMODE");
    grant.reenter(lock.shared()).release();
  }

  @Test
  void aListenerThatThrowsStopsNothing() throws Exception {
    LockListener broken =
        new LockListener() {
          @Override
          public void onWait(List<String> keys, String owner, Duration waited, boolean granted) {
            throw new UnsupportedOperationException();
          }
        };
    Holdfast.Builder builder = Holdfast.builder(Library.JEDIS.transport(server.port()));
    closing(builder.listener(broken).build()).lock(KEY).acquire().release();
    assertThat(server.exists(KEY)).isFalse();
  }

  @Test
  void badInputNamesItsCauseAndSendsNothing() {
    Holdfast client = client(Library.JEDIS);
    NamedLock lock = client.lock(KEY);
    assertRefused("from 1 to 1,000 keys", () -> client.lock(List.of()));
    assertRefused("must differ", () -> client.lock(KEY, KEY));
    assertRefused("the lease", () -> lock.lease(Duration.ofNanos(1)));
    assertRefused("the lease", () -> lock.lease(ChronoUnit.FOREVER.getDuration()));
    assertRefused("the linger", () -> lock.ephemeral(Duration.ofSeconds(-1)));
    assertRefused("the limit", () -> lock.permits(0));
    assertRefused("the weight", () -> lock.permits(2, 3));
    assertRefused("one key", () -> client.lock("a", "b").permits(2));
    assertRefused("exported grant", () -> client.resume("holdfast1:1000:*:*:1"));
    assertMissing("a lock's key", () -> client.lock((String) null));
    assertMissing("a lock's key", () -> client.lock(KEY, KEY + 2, null));
    assertMissing("a lock's key", () -> client.info(null));
    assertMissing("a lock's key", () -> client.watch(null));
    assertMissing("the wait", () -> lock.acquire(null));
    assertMissing("the lock", () -> client.holder(1).tryLock(null));
    assertMissing("the exported grant", () -> client.resume(null));
    assertMissing("the URL", () -> JedisTransport.ofUrl(null));
    assertMissing("the client", () -> LettuceTransport.of(null));
    assertThat(server.calls("lock.acquire") + server.calls("lock.renew")).isZero();
  }

  @Test
  void theLongestWaitIsNoOverflow() throws Exception {
    NamedLock lock = client(Library.JEDIS).lock(KEY);
    Grant held = lock.acquire(Duration.ofSeconds(Long.MIN_VALUE));
    CompletableFuture<Grant> next = lock.acquireAsync(ChronoUnit.FOREVER.getDuration());
    awaitWaiters(1);
    held.release();
    assertThat(next.join().token()).isGreaterThan(held.token());
  }

  private static void assertMissing(String what, ThrowingCallable call) {
    assertThatNullPointerException().isThrownBy(call).withMessage(what);
  }

  private static void assertRefused(String cause, ThrowingCallable call) {
    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(cause);
  }
}
