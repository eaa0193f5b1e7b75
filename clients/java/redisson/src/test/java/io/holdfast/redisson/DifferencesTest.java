package io.holdfast.redisson;

import static io.holdfast.testing.Await.until;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Holdfast;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.testing.Proxy;
import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.redisson.api.DeletedObjectListener;
import org.redisson.api.RFencedLock;
import org.redisson.api.RFuture;
import org.redisson.api.RLock;
import org.redisson.api.RReadWriteLock;
import org.redisson.client.RedisException;
import redis.clients.jedis.JedisPooled;

/** Where the adapter is not Redisson, or where Redisson promises nothing. */
@SuppressWarnings("LockNotBeforeTry") // The server goes at the end, and its locks with it.
class DifferencesTest {
  private final Testbed testbed = new Testbed();
  private final Server server = testbed.server();
  private final JedisPooled jedis = new JedisPooled(server.url());
  private final Holdfast holdfast = Holdfast.create(JedisTransport.of(jedis));
  private final HoldfastRedisson locks = new HoldfastRedisson(holdfast);

  @AfterEach
  void end() {
    holdfast.close();
    jedis.close();
    testbed.close();
  }

  @Test
  void aReentryKeepsTheTokenAndNeverShortensTheLease() {
    RLock lock = locks.getLock("lock:invoice:42");
    RFencedLock fenced = locks.getFencedLock(lock.getName());
    lock.lock(10, MINUTES);
    assertThat(fenced.getToken()).isEqualTo(fenced.lockAndGetToken(1, SECONDS));
    assertThat(lock.remainTimeToLive()).isGreaterThan(MINUTES.toMillis(9));
  }

  @Test
  void aHolderThatIsCutOffKnowsOfItsLossWithoutTheServer() throws Exception {
    Proxy proxy = testbed.proxy(server);
    try (JedisPooled far = new JedisPooled(proxy.url());
        Holdfast cutOff = Holdfast.create(JedisTransport.of(far))) {
      RLock lock = new HoldfastRedisson(cutOff, it -> it.lease(Duration.ofSeconds(2))).getLock("k");
      lock.lock();
      proxy.cut();
      assertThat(locks.getLock("k").tryLock(60, SECONDS)).isTrue();
      assertThat(lock.isHeldByCurrentThread()).isFalse();
      assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
    }
  }

  @Test
  void aFreeLockHasNoToken() {
    RFencedLock lock = locks.getFencedLock("k");
    lock.lock();
    lock.unlock();
    assertThat(lock.getToken()).isZero();
  }

  @Test
  void theConstructorsOptionsReachEveryLock() {
    Duration linger = Duration.ofMinutes(1);
    HoldfastRedisson bound = new HoldfastRedisson(holdfast, lock -> lock.ephemeral(linger));
    locks.getLock("plain").lock();
    bound.getLock("a").lock(1, MINUTES);
    bound.getReadWriteLock("b").readLock().lock();
    assertThat(server.call("LOCK.INFO", "plain").toString()).contains("ephemeral, 0");
    assertThat(server.call("LOCK.INFO", "a").toString()).contains("ephemeral, 1");
    assertThat(server.call("LOCK.INFO", "b").toString()).contains("ephemeral, 1");
  }

  @Test
  void aTryForATokenDoesNotWaitUnlessItsWaitIsNegative() throws Exception {
    RFencedLock lock = locks.getFencedLock("k");
    lock.lockAsync(-1).get();
    assertThat(lock.tryLockAndGetToken()).isNull();
    assertThat(lock.tryLockAndGetTokenAsync().get()).isNull();
    RFuture<Long> endless = lock.tryLockAndGetTokenAsync(-1, SECONDS);
    until("it waits", () -> holdfast.info("k").waiterCount() == 1);
    lock.unlockAsync(-1).get();
    assertThat(endless.get()).isPositive();
  }

  @Test
  void aReaderThatWouldWaitForItselfForEverFails() {
    RReadWriteLock lock = locks.getReadWriteLock("k");
    lock.readLock().lock();
    assertThatThrownBy(lock.writeLock()::lock).isInstanceOf(RedisException.class);
    assertThatThrownBy(lock.writeLock().lockAsync()::get).hasCauseInstanceOf(RedisException.class);
  }

  @Test
  void lockOutlastsAnInterruptAndKeepsIt() throws Exception {
    RLock lock = locks.getFairLock("k");
    lock.lock();
    FutureTask<Boolean> work =
        new FutureTask<>(
            () -> {
              lock.lock();
              lock.unlock();
              return Thread.interrupted();
            });
    Thread waiter = new Thread(work);
    waiter.start();
    until("it waits", () -> holdfast.info("k").waiterCount() == 1);
    waiter.interrupt();
    lock.unlock();
    assertThat(work.get()).isTrue();
  }

  @Test
  void callsThatAllFindTheLockBrokenShareOneNewGrant() throws Exception {
    RLock lock = locks.getLock("k");
    lock.lock();
    holdfast.breakLock("k");
    List<RFuture<Void>> calls = Stream.generate(lock::lockAsync).limit(20).toList();
    for (RFuture<Void> call : calls) {
      call.get();
    }
    assertThat(lock.getHoldCount()).isEqualTo(20);
  }

  @Test
  void aMultiLockThatIsRefusedOrNotGotLeavesNothing() {
    HoldfastRedisson held = new HoldfastRedisson(holdfast, it -> it.minHold(Duration.ofHours(1)));
    RLock both = held.getMultiLock(held.getLock("a"), held.getLock("b"));
    holdfast.lock("b").tryAcquire().orElseThrow().releaseAfter(Duration.ofHours(1));
    assertThat(both.tryLock()).isFalse();
    assertThat(server.exists("a")).isFalse();
    server.call("SET", "b", "text");
    assertThatThrownBy(both::lock).hasMessageContaining("WRONGTYPE");
    assertThat(server.exists("a")).isFalse();
  }

  @Test
  void errorsAreRedissonsOwn() {
    server.call("HSET", "old", "holder", 1);
    server.call("CONFIG", "SET", "lock.max-lease-ms", 15_000);
    RLock old = locks.getLock("old");
    assertThatThrownBy(old::lock)
        .isInstanceOf(RedisException.class)
        .hasMessageContaining("WRONGTYPE");
    assertThatThrownBy(old::isLocked).isInstanceOf(RedisException.class);
    assertThatThrownBy(old.tryLockAsync()::get).hasCauseInstanceOf(RedisException.class);
    assertThatThrownBy(() -> locks.getLock("k").lock(1, MINUTES))
        .isInstanceOf(RedisException.class)
        .hasMessageContaining("15000, the value of lock.max-lease-ms");
    assertThat(locks.getLock("k").tryLock()).isTrue();
    assertThatThrownBy(() -> old.addListener((DeletedObjectListener) name -> {}))
        .isInstanceOf(UnsupportedOperationException.class);
  }
}
