package io.holdfast.redisson;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import org.redisson.RedissonFairLock;
import org.redisson.RedissonObject;
import org.redisson.api.RExpirableAsync;
import org.redisson.api.RLock;
import org.redisson.client.RedisTimeoutException;

/**
 * One of Redisson's own locks, as a part of {@link AllHolds}. It gives no tokens, and a wait may
 * end early.
 */
final class RedissonHolds implements Holds {
  /** Redisson goes on with a cancelled wait until it next wakes, so none is long. */
  private static final Duration SLICE = Duration.ofSeconds(10);

  /** Each slice joins a fair lock's queue at the back. Redisson keeps a place for this long. */
  private static final Duration FAIR_SLICE = Duration.ofMinutes(5);

  private final RLock lock;
  private final Duration longestWait;

  RedissonHolds(RLock lock) {
    this.lock = lock;
    longestWait = lock instanceof RedissonFairLock ? FAIR_SLICE : SLICE;
  }

  @Override
  public String id() {
    return lock instanceof RedissonObject ? lock.getName() : lock.toString();
  }

  @Override
  public CompletableFuture<Long> acquire(long thread, Duration wait, Duration lease) {
    long millis = lease == null ? -1 : lease.toMillis();
    long slice = Collections.min(List.of(wait, longestWait)).toMillis();
    CompletableFuture<Boolean> taken =
        lock.tryLockAsync(slice, millis, MILLISECONDS, thread).toCompletableFuture();
    CompletableFuture<Long> result = new CompletableFuture<>();
    CompletableFuture<Long> outcome =
        Futures.until(result, taken)
            .handle(
                (answer, failure) -> {
                  if (failure != null && !isEndOfWait(Futures.unwrap(failure))) {
                    throw Futures.translate(failure);
                  }
                  return failure == null && answer ? Long.valueOf(0) : null;
                });
    Futures.deliver(outcome, result, token -> token, token -> giveBack(thread));
    return result;
  }

  /** A wait that ends while it subscribes fails in these ways. The blocking call gives false. */
  private static boolean isEndOfWait(Throwable failure) {
    boolean isSubscribing =
        failure instanceof RedisTimeoutException && failure.getMessage().contains("subscription");
    return isSubscribing || failure instanceof CancellationException;
  }

  @Override
  public CompletableFuture<Void> release(long thread) {
    return lock.unlockAsync(thread).toCompletableFuture();
  }

  @Override
  public CompletableFuture<Void> giveBack(long thread) {
    return release(thread);
  }

  /** Redisson tells only whether it is held, so the other parts give the number. */
  @Override
  public CompletableFuture<Integer> count(long thread) {
    return Futures.orElse(lock.isHeldByThreadAsync(thread).toCompletableFuture(), () -> true)
        .thenApply(isHeld -> isHeld ? Integer.MAX_VALUE : 0);
  }

  @Override
  public CompletableFuture<Boolean> isLocked() {
    // For a read or write lock, only the blocking call looks at the mode.
    return CompletableFuture.supplyAsync(lock::isLocked);
  }

  @Override
  public CompletableFuture<Long> timeToLive() {
    return lock.remainTimeToLiveAsync().toCompletableFuture();
  }

  @Override
  public CompletableFuture<Long> token() {
    return CompletableFuture.completedFuture(0L);
  }

  @Override
  public CompletableFuture<Boolean> force() {
    return lock.forceUnlockAsync().toCompletableFuture();
  }

  @Override
  public CompletableFuture<?> extend(Duration lease) {
    return ((RExpirableAsync) lock).expireAsync(lease).toCompletableFuture();
  }
}
