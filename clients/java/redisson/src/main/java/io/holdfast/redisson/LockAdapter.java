package io.holdfast.redisson;

import static io.holdfast.redisson.Failures.await;
import static io.holdfast.redisson.Holds.FOREVER;
import static io.holdfast.redisson.Holds.currentThread;

import io.holdfast.ReentrantHolder;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import org.redisson.api.ObjectListener;
import org.redisson.api.RFencedLock;
import org.redisson.client.RedisException;

/** Redisson's blocking calls. They lock and unlock on the caller's own thread. */
final class LockAdapter extends AsyncLockAdapter implements RFencedLock {
  LockAdapter(Holds holds) {
    super(holds);
  }

  @Override
  public String getName() {
    return holds.name();
  }

  @Override
  public void lock() {
    lockAndGetToken();
  }

  @Override
  public void lock(long leaseTime, TimeUnit unit) {
    lockAndGetToken(leaseTime, unit);
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    acquire(FOREVER, null);
  }

  @Override
  public void lockInterruptibly(long leaseTime, TimeUnit unit) throws InterruptedException {
    acquire(FOREVER, lease(leaseTime, unit));
  }

  @Override
  public boolean tryLock() {
    return tryLockAndGetToken() != null;
  }

  @Override
  public boolean tryLock(long waitTime, TimeUnit unit) throws InterruptedException {
    return tryLock(waitTime, -1, unit);
  }

  @Override
  public boolean tryLock(long waitTime, long leaseTime, TimeUnit unit) throws InterruptedException {
    return acquire(plainWait(waitTime, unit), lease(leaseTime, unit)) != null;
  }

  @Override
  public void unlock() {
    holds.release();
  }

  @Override
  public Long lockAndGetToken() {
    return lockAndGetToken(-1, null);
  }

  @Override
  public Long lockAndGetToken(long leaseTime, TimeUnit unit) {
    return holds.acquire(
        FOREVER, lease(leaseTime, unit), (holder, terms) -> Optional.of(holder.lock(terms)));
  }

  @Override
  public Long tryLockAndGetToken() {
    return holds.acquire(Duration.ZERO, null, ReentrantHolder::tryLock);
  }

  @Override
  public Long tryLockAndGetToken(long waitTime, TimeUnit unit) {
    return tryLockAndGetToken(waitTime, -1, unit);
  }

  @Override
  public Long tryLockAndGetToken(long waitTime, long leaseTime, TimeUnit unit) {
    try {
      return acquire(fencedWait(waitTime, unit), lease(leaseTime, unit));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new RedisException(e);
    }
  }

  @Override
  public Long getToken() {
    return await(holds.token());
  }

  @Override
  public boolean forceUnlock() {
    return await(holds.force());
  }

  @Override
  public boolean isLocked() {
    return await(holds.isLocked());
  }

  @Override
  public long remainTimeToLive() {
    return await(holds.timeToLive());
  }

  @Override
  public int getHoldCount() {
    return await(holds.count(currentThread()));
  }

  @Override
  public boolean isHeldByThread(long threadId) {
    return await(holds.count(threadId)) > 0;
  }

  @Override
  public boolean isHeldByCurrentThread() {
    return isHeldByThread(currentThread());
  }

  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("a distributed lock has no conditions");
  }

  @Override
  public int addListener(ObjectListener listener) {
    throw noListeners();
  }

  @Override
  public void removeListener(int listenerId) {
    throw noListeners();
  }

  private Long acquire(Duration wait, Duration lease) throws InterruptedException {
    return holds.acquire(wait, lease, (holder, terms) -> holder.tryLock(terms, wait));
  }
}
