package io.holdfast.redisson;

import static io.holdfast.redisson.Holds.FOREVER;
import static io.holdfast.redisson.Holds.currentThread;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.redisson.api.ObjectListener;
import org.redisson.api.RFencedLockAsync;
import org.redisson.api.RFuture;
import org.redisson.misc.CompletableFutureWrapper;

/** Redisson's asynchronous calls. */
abstract class AsyncLockAdapter implements RFencedLockAsync {
  final Holds holds;

  AsyncLockAdapter(Holds holds) {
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
    return wrap(holds.acquireAsync(threadId, FOREVER, lease(leaseTime, unit), token -> null));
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
    return wrap(
        holds.acquireAsync(
            threadId, plainWait(waitTime, unit), lease(leaseTime, unit), Objects::nonNull));
  }

  @Override
  public RFuture<Void> unlockAsync() {
    return unlockAsync(currentThread());
  }

  @Override
  public RFuture<Void> unlockAsync(long threadId) {
    return wrap(holds.releaseAsync(threadId));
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
    return wrap(
        holds.acquireAsync(
            currentThread(), fencedWait(waitTime, unit), lease(leaseTime, unit), token -> token));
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
    return time > 0 ? Duration.ofMillis(unit.toMillis(time)) : null;
  }

  static Duration plainWait(long time, TimeUnit unit) {
    return time > 0 ? Duration.ofNanos(unit.toNanos(time)) : Duration.ZERO;
  }

  /** Redisson's calls that give a token take a negative wait as one without an end. */
  static Duration fencedWait(long time, TimeUnit unit) {
    return time < 0 ? FOREVER : plainWait(time, unit);
  }

  /**
   * RFuture's methods differ between Redisson's versions, and its own wrapper has the right ones.
   */
  private static <T> RFuture<T> wrap(CompletableFuture<T> future) {
    return new CompletableFutureWrapper<>(future);
  }
}
