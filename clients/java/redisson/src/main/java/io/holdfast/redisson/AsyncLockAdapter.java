package io.holdfast.redisson;

import static io.holdfast.redisson.Futures.wrap;
import static io.holdfast.redisson.Holds.FOREVER;
import static io.holdfast.redisson.Holds.currentThread;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.redisson.RedissonBaseLock;
import org.redisson.api.ObjectListener;
import org.redisson.api.RFencedLockAsync;
import org.redisson.api.RFuture;
import org.redisson.command.CommandAsyncExecutor;

/**
 * Redisson's asynchronous calls. It extends Redisson's own class only because {@code
 * RedissonMultiLock} casts its parts to that, to set their lease.
 */
abstract class AsyncLockAdapter extends RedissonBaseLock implements RFencedLockAsync {
  /** Redisson takes any lease, and some give it the greatest number to mean no end. */
  private static final long LONGEST_MILLIS = Duration.ofDays(366).toMillis();

  final Holds holds;

  AsyncLockAdapter(CommandAsyncExecutor executor, String name, Holds holds) {
    super(executor, name);
    this.holds = holds;
  }

  @Override
  public RFuture<Void> lockAsync() {
    return lockAsync(currentThread());
  }

  @Override
  public RFuture<Void> lockAsync(long threadId) {
    return lockAsync(-1, null, threadId);
  }

  @Override
  public RFuture<Void> lockAsync(long leaseTime, TimeUnit unit) {
    return lockAsync(leaseTime, unit, currentThread());
  }

  @Override
  public RFuture<Void> lockAsync(long leaseTime, TimeUnit unit, long threadId) {
    return acquire(threadId, FOREVER, lease(leaseTime, unit), token -> null);
  }

  @Override
  public RFuture<Boolean> tryLockAsync() {
    return tryLockAsync(currentThread());
  }

  @Override
  public RFuture<Boolean> tryLockAsync(long threadId) {
    return tryLockAsync(0, -1, null, threadId);
  }

  @Override
  public RFuture<Boolean> tryLockAsync(long waitTime, TimeUnit unit) {
    return tryLockAsync(waitTime, -1, unit);
  }

  @Override
  public RFuture<Boolean> tryLockAsync(long waitTime, long leaseTime, TimeUnit unit) {
    return tryLockAsync(waitTime, leaseTime, unit, currentThread());
  }

  @Override
  public RFuture<Boolean> tryLockAsync(
      long waitTime, long leaseTime, TimeUnit unit, long threadId) {
    return acquire(threadId, plainWait(waitTime, unit), lease(leaseTime, unit), Objects::nonNull);
  }

  @Override
  public RFuture<Void> unlockAsync() {
    return unlockAsync(currentThread());
  }

  @Override
  public RFuture<Void> unlockAsync(long threadId) {
    return wrap(holds.release(threadId));
  }

  @Override
  public RFuture<Long> lockAndGetTokenAsync() {
    return lockAndGetTokenAsync(-1, null);
  }

  @Override
  public RFuture<Long> lockAndGetTokenAsync(long leaseTime, TimeUnit unit) {
    return tryLockAndGetTokenAsync(-1, leaseTime, unit);
  }

  @Override
  public RFuture<Long> tryLockAndGetTokenAsync() {
    return tryLockAndGetTokenAsync(0, null);
  }

  @Override
  public RFuture<Long> tryLockAndGetTokenAsync(long waitTime, TimeUnit unit) {
    return tryLockAndGetTokenAsync(waitTime, -1, unit);
  }

  @Override
  public RFuture<Long> tryLockAndGetTokenAsync(long waitTime, long leaseTime, TimeUnit unit) {
    return acquire(
        currentThread(), fencedWait(waitTime, unit), lease(leaseTime, unit), token -> token);
  }

  private <T> RFuture<T> acquire(
      long thread, Duration wait, Duration lease, Function<Long, T> fromToken) {
    return wrap(holds.acquire(thread, wait, lease), fromToken, token -> holds.giveBack(thread));
  }

  /** It never shortens the lease. */
  @Override
  @SuppressWarnings("deprecation")
  public RFuture<Boolean> expireAsync(long leaseTime, TimeUnit unit) {
    return wrap(holds.extend(lease(leaseTime, unit)).thenApply(done -> true));
  }

  @Override
  protected RFuture<Boolean> unlockInnerAsync(long threadId, String requestId, long timeout) {
    throw new UnsupportedOperationException("Redisson does not have this lock");
  }

  @Override
  public RFuture<Long> getTokenAsync() {
    return wrap(holds.token());
  }

  @Override
  public RFuture<Boolean> forceUnlockAsync() {
    return wrap(holds.force());
  }

  @Override
  public RFuture<Boolean> isLockedAsync() {
    return wrap(holds.isLocked());
  }

  @Override
  public RFuture<Long> remainTimeToLiveAsync() {
    return wrap(holds.timeToLive());
  }

  @Override
  public RFuture<Integer> getHoldCountAsync() {
    return wrap(holds.count(currentThread()));
  }

  @Override
  public RFuture<Boolean> isHeldByThreadAsync(long threadId) {
    return wrap(holds.count(threadId).thenApply(count -> count > 0));
  }

  @Override
  public RFuture<Integer> addListenerAsync(ObjectListener listener) {
    throw noListeners();
  }

  @Override
  public RFuture<Void> removeListenerAsync(int listenerId) {
    throw noListeners();
  }

  static RuntimeException noListeners() {
    return new UnsupportedOperationException("a lock has no listeners: use Holdfast.watch");
  }

  /** Null, for the watchdog, unless the time is positive. Only then need there be a unit. */
  static Duration lease(long time, TimeUnit unit) {
    return time > 0 ? Duration.ofMillis(Math.min(unit.toMillis(time), LONGEST_MILLIS)) : null;
  }

  static Duration plainWait(long time, TimeUnit unit) {
    return time > 0 ? Duration.ofNanos(unit.toNanos(time)) : Duration.ZERO;
  }

  /** Redisson's calls that give a token take a negative wait as one without an end. */
  static Duration fencedWait(long time, TimeUnit unit) {
    return time < 0 ? FOREVER : plainWait(time, unit);
  }
}
