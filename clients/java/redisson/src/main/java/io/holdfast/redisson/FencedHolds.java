package io.holdfast.redisson;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.redisson.RedissonObject;
import org.redisson.api.RFencedLock;
import org.redisson.client.codec.LongCodec;
import org.redisson.client.protocol.RedisCommands;
import org.redisson.command.CommandAsyncExecutor;

/**
 * A fenced lock that raises Redisson's counter to each of our tokens. Ours are microseconds, and
 * Redisson adds one for each holder, so tokens rise whichever of the two gives the next.
 */
final class FencedHolds extends AllHolds {
  private static final String RAISE =
      "if tonumber(redis.call('get', KEYS[1]) or 0) < tonumber(ARGV[1]) then"
          + " redis.call('set', KEYS[1], ARGV[1]) end";

  private final CommandAsyncExecutor executor;
  private final RFencedLock old;

  /**
   * Without the old lock, the counter serves only a rollback, so no holder waits for it to rise.
   */
  private final boolean takesOld;

  FencedHolds(
      List<Holds> parts,
      Map<Object, AtomicInteger> renewed,
      CommandAsyncExecutor executor,
      RFencedLock old) {
    super(parts, Locks.MIGRATION_SLACK, renewed);
    this.executor = executor;
    this.old = old;
    takesOld = parts.size() > 1;
  }

  @Override
  public CompletableFuture<Long> acquire(long thread, Duration wait, Duration lease) {
    CompletableFuture<Long> result = new CompletableFuture<>();
    CompletableFuture<Long> outcome =
        Futures.until(result, super.acquire(thread, wait, lease))
            .thenCompose(token -> token == null ? completedFuture(null) : record(thread, token));
    Futures.deliver(outcome, result, token -> token, token -> giveBack(thread));
    return result;
  }

  private CompletableFuture<Long> record(long thread, Long token) {
    String key =
        RedissonObject.prefixName("redisson_lock_token", ((RedissonObject) old).getRawName());
    CompletableFuture<?> raised =
        executor
            .evalWriteAsync(
                key, LongCodec.INSTANCE, RedisCommands.EVAL_VOID, RAISE, List.of(key), token)
            .toCompletableFuture();
    if (!takesOld) {
      return completedFuture(token);
    }
    return raised
        .handle((none, failure) -> failure == null)
        .thenCompose(isRaised -> isRaised ? completedFuture(null) : giveBack(thread))
        .thenCompose(none -> raised)
        .thenApply(none -> token);
  }

  @Override
  public CompletableFuture<Long> token() {
    return super.token()
        .thenCompose(token -> token == 0 ? old.getTokenAsync() : completedFuture(token));
  }
}
