package io.holdfast.redisson;

import static io.holdfast.redisson.Futures.await;
import static io.holdfast.redisson.Holds.FOREVER;
import static io.holdfast.redisson.Holds.currentThread;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import org.redisson.api.ObjectListener;
import org.redisson.api.RFencedLock;
import org.redisson.client.RedisException;
import org.redisson.command.CommandAsyncExecutor;

/** Redisson's blocking calls. It is public only because Redisson's reactive proxies need that. */
public final class LockAdapter extends AsyncLockAdapter implements RFencedLock {
  private final String givenName;

  LockAdapter(CommandAsyncExecutor executor, String name, Holds holds) {
    super(executor, name, holds);
    givenName = name;
  }

  @Override
  public String getName() {
    return givenName;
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
    holds.lock(FOREVER, null);
  }

  @Override
  public void lockInterruptibly(long leaseTime, TimeUnit unit) throws InterruptedException {
    holds.lock(FOREVER, lease(leaseTime, unit));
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
    return holds.lock(plainWait(waitTime, unit), lease(leaseTime, unit)) != null;
  }

  @Override
  public void unlock() {
    holds.unlock();
  }

  @Override
  public Long lockAndGetToken() {
    return lockAndGetToken(-1, null);
  }

  @Override
  public Long lockAndGetToken(long leaseTime, TimeUnit unit) {
    return holds.lockUninterruptibly(FOREVER, lease(leaseTime, unit));
  }

  @Override
  public Long tryLockAndGetToken() {
    return holds.lockUninterruptibly(Duration.ZERO, null);
  }

  @Override
  public Long tryLockAndGetToken(long waitTime, TimeUnit unit) {
    return tryLockAndGetToken(waitTime, -1, unit);
  }

  @Override
  public Long tryLockAndGetToken(long waitTime, long leaseTime, TimeUnit unit) {
    try {
      return holds.lock(fencedWait(waitTime, unit), lease(leaseTime, unit));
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
}
