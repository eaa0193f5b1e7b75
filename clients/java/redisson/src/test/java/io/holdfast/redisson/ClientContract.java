package io.holdfast.redisson;

import static io.holdfast.testing.Await.until;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.holdfast.testing.Server;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.redisson.api.RFuture;
import org.redisson.api.RLock;
import org.redisson.api.RLockReactive;
import org.redisson.api.RLockRx;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;
import org.redisson.api.RedissonReactiveClient;
import org.redisson.api.options.CommonOptions;
import org.redisson.client.RedisException;

/** What only a whole client has. It runs on Redisson itself, and on both kinds of facade. */
@SuppressWarnings("LockNotBeforeTry") // The server goes at the end, and its locks with it.
abstract class ClientContract extends RLockContract {
  private final Deploy deploy;

  ClientContract(Deploy deploy) {
    this.deploy = deploy;
  }

  @Override
  Client connect(Server server) {
    Deploy.Instance instance = deploy.start(server, WATCHDOG);
    RedissonClient client = instance.client();
    return new Client(
        client::getLock,
        client::getFencedLock,
        client::getReadWriteLock,
        client::getMultiLock,
        client,
        instance::close);
  }

  @Override
  boolean hasWaiter(Server server, String name) {
    return deploy == Deploy.NEW
        ? waitsAtHoldfast(server, RedissonFacade.DEFAULT_PREFIX + name)
        : !server.call("PUBSUB", "CHANNELS", "*{" + name + "}").equals(List.of());
  }

  @Override
  void awaitAsleep(Thread waiter) {
    if (deploy == Deploy.OLD) {
      until("it sleeps between tries", () -> waiter.getState() == Thread.State.TIMED_WAITING);
    }
  }

  @Test
  void allTheKindsOfExclusiveLockWithOneNameExcludeEachOther() {
    RedissonClient client = there.whole();
    RLock lock = here.whole().getFairLock(CommonOptions.name("kinds"));
    lock.lock();
    assertThat(client.getLock(CommonOptions.name("kinds")).tryLock()).isFalse();
    assertThat(client.getSpinLock("kinds").tryLock()).isFalse();
    assertThat(client.getFencedLock("kinds").tryLock()).isFalse();
    assertThat(client.reactive().getLock("kinds").tryLock().block()).isFalse();
    assertThat(client.rxJava().getLock("kinds").tryLock().blockingGet()).isFalse();
    lock.unlock();
    assertThat(client.getSpinLock("kinds").tryLock()).isTrue();
  }

  @Test
  void aNonReentrantLockRefusesItsHolder() throws Exception {
    assumeTrue(isRedisson4(), "Redisson 3 has no such lock");
    RLock lock = here.whole().getNonReentrantLock("once");
    lock.lock();
    assertThatThrownBy(lock::lock).isInstanceOf(IllegalMonitorStateException.class);
    assertThatThrownBy(lock.tryLockAsync()::get)
        .hasCauseInstanceOf(IllegalMonitorStateException.class);
    assertThat(there.whole().getNonReentrantLock("once").tryLock()).isFalse();
    lock.unlock();
    assertThat(lock.isLocked()).isFalse();
  }

  private static boolean isRedisson4() {
    return RedissonClient.class.getProtectionDomain().getCodeSource().toString().contains("-4.");
  }

  @Test
  void groupsExcludeEachOtherWhereTheyShareAValue() throws Exception {
    RLock lock = here.whole().getMultiLock("group", List.<Object>of(1, 2));
    assertThat(lock.tryLock(1, 600, SECONDS)).isTrue();
    assertThat(lock.isHeldByCurrentThread()).isTrue();
    assertThat(there.whole().getMultiLock("group", List.<Object>of(3, 2)).tryLock()).isFalse();
    assertThat(there.whole().getMultiLock("group", List.<Object>of(3, 4)).tryLock()).isTrue();
    lock.unlock();
    assertThat(there.whole().getMultiLock("group", List.<Object>of(1)).tryLock()).isTrue();
  }

  @Test
  void aMultiLockCanHaveALockOfAMap() throws Exception {
    RLock ofMap = here.whole().getMap("map").getLock("entry");
    RLock both = here.whole().getMultiLock(here.whole().getLock("beside"), ofMap);
    assertThat(both.tryLock(1, 600, SECONDS)).isTrue();
    assertThat(there.whole().getMap("map").getLock("entry").tryLock()).isFalse();
    assertThat(there.whole().getLock("beside").tryLock()).isFalse();
    both.unlock();
    assertThat(ofMap.isLocked()).isFalse();

    RedissonReactiveClient reactive = here.whole().reactive();
    reactive.getMultiLock(reactive.getMap("map").getLock("entry")).lock(7).block();
    assertThat(there.whole().getMap("map").getLock("entry").tryLock()).isFalse();
  }

  @Test
  void reactiveLocksAreTheSameLocks() throws Exception {
    RedissonReactiveClient reactive = here.whole().reactive();
    RLockReactive both = reactive.getMultiLock(reactive.getLock("r1"), reactive.getLock("r2"));
    both.lock(600, SECONDS, 7).block();
    assertThat(there.whole().getLock("r2").tryLock()).isFalse();
    both.unlock(7).block();
    assertThat(there.whole().getLock("r2").tryLock()).isTrue();

    RLockRx reader = here.whole().rxJava().getReadWriteLock("r3").readLock();
    reader.lock(7).blockingAwait();
    assertThat(reactive.getReadWriteLock("r3").writeLock().tryLock(8).block()).isFalse();
    assertThat(reactive.getFencedLock("r4").lockAndGetToken().block()).isPositive();

    semaphore("r5", 1);
    String id = reactive.getPermitExpirableSemaphore("r5").acquire().block();
    assertThat(there.whole().getPermitExpirableSemaphore("r5").tryAcquire()).isNull();
    here.whole().rxJava().getPermitExpirableSemaphore("r5").release(id).blockingAwait();
    assertThat(there.whole().getPermitExpirableSemaphore("r5").acquire()).isNotNull();
  }

  private RPermitExpirableSemaphore semaphore(String name, int permits) {
    RPermitExpirableSemaphore semaphore = here.whole().getPermitExpirableSemaphore(name);
    assertThat(semaphore.trySetPermits(permits)).isTrue();
    return semaphore;
  }

  @Test
  void permitsAreCountedAndAnyClientCanReleaseOne() throws Exception {
    RPermitExpirableSemaphore mine = semaphore("permits", 3);
    RPermitExpirableSemaphore yours = there.whole().getPermitExpirableSemaphore("permits");
    assertThat(yours.trySetPermits(9)).isFalse();
    List<String> two = mine.acquire(2, 600, SECONDS);
    assertThat(yours.tryAcquire(2)).isEmpty();
    String third = yours.tryAcquire();
    assertThat(List.of(yours.getPermits(), yours.acquiredPermits(), yours.availablePermits()))
        .containsExactly(3, 3, 0);
    assertThat(mine.tryAcquire(50, MILLISECONDS)).isNull();
    assertThat(mine.getLeaseTime(third)).isEqualTo(-1);
    assertThat(yours.getLeaseTime(two.get(1))).isBetween(500_000L, 600_000L);

    RFuture<String> next = mine.tryAcquireAsync(60, 600, SECONDS);
    yours.release(two.get(0));
    assertThat(next.get()).isNotNull();
    assertThat(yours.tryRelease(two.get(0))).isFalse();
    assertThatThrownBy(() -> yours.release(two.get(0)))
        .isInstanceOf(RedisException.class)
        .hasCauseInstanceOf(IllegalArgumentException.class);
    assertThatThrownBy(() -> yours.getLeaseTime(two.get(0))).isInstanceOf(RedisException.class);
    assertThatThrownBy(() -> yours.tryRelease(List.of()))
        .isInstanceOf(IllegalArgumentException.class);
    assertThat(mine.tryRelease(List.of(two.get(1), third, next.get()))).isEqualTo(3);
    assertThat(mine.availablePermits()).isEqualTo(3);
  }

  @Test
  void aPermitsLeaseEndsAndCanBeChanged() throws Exception {
    RPermitExpirableSemaphore semaphore = semaphore("leases", 1);
    String lapsed = semaphore.acquire(500, MILLISECONDS);
    String id = semaphore.acquire(30, SECONDS);
    assertThat(semaphore.updateLeaseTime(lapsed, 600, SECONDS)).isFalse();
    assertThat(semaphore.updateLeaseTime(id, 600, SECONDS)).isTrue();
    assertThat(semaphore.getLeaseTime(id)).isGreaterThan(30_000);
    assertThat(semaphore.updateLeaseTime(id, 200, MILLISECONDS)).isTrue();
    until("it ends", () -> semaphore.availablePermits() == 1);
  }

  @Test
  void aWaiterGetsAPermitOnceThereAreAny() throws Exception {
    RPermitExpirableSemaphore semaphore = here.whole().getPermitExpirableSemaphore("unset");
    assertThat(semaphore.tryAcquire()).isNull();
    Future<String> waiter = inThread(semaphore::acquire);
    semaphore.addPermits(2);
    assertThat(waiter.get()).isNotNull();
    semaphore.setPermits(1);
    assertThat(semaphore.tryAcquire()).isNull();
    assertThat(semaphore.expire(Duration.ofHours(1))).isTrue();
    assertThat(semaphore.delete()).isTrue();
    assertThat(semaphore("unset", 1).tryAcquire()).isNotNull();
  }

  @Test
  void otherObjectsAreRedissonsOwn() {
    here.whole().getBucket("bucket").set("text");
    assertThat(there.whole().reactive().getBucket("bucket").get().block()).isEqualTo("text");
  }
}
