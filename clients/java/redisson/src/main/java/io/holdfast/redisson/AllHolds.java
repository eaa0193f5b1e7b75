package io.holdfast.redisson;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.stream.Collectors.toList;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/** Several locks as one: a multi-lock, or an old lock and then ours. */
class AllHolds implements Holds {
  private final List<Holds> parts;
  private final Duration longestSlack;

  /** By lock and thread, how many holds are being renewed. All of a client's locks share it. */
  private final Map<Object, AtomicInteger> renewed;

  /** {@link Rounds} explains the slack. */
  AllHolds(List<Holds> parts, Duration longestSlack, Map<Object, AtomicInteger> renewed) {
    this.parts = parts;
    this.longestSlack = longestSlack;
    this.renewed = renewed;
  }

  @Override
  public String id() {
    return parts.stream().map(Holds::id).collect(toList()).toString();
  }

  @Override
  public CompletableFuture<Long> acquire(long thread, Duration wait, Duration lease) {
    Rounds.Steps<Long> steps =
        new Rounds.Steps<>() {
          @Override
          public int size() {
            return parts.size();
          }

          @Override
          public CompletableFuture<Long> take(List<Long> taken, Duration limit, Duration time) {
            return parts.get(taken.size()).acquire(thread, limit, time);
          }

          @Override
          public CompletableFuture<?> undo(int at, Long token) {
            return parts.get(at).giveBack(thread);
          }
        };
    return Futures.map(
        new Rounds<>(steps, wait, lease, longestSlack).result,
        tokens -> {
          if (tokens != null && lease == null) {
            renewed.merge(slot(thread), new AtomicInteger(1), (holds, one) -> add(holds, 1));
          }
          return tokens == null ? null : Collections.max(tokens);
        },
        tokens -> giveBack(thread));
  }

  @Override
  public CompletableFuture<Void> release(long thread) {
    return leave(thread, part -> part.release(thread));
  }

  @Override
  public CompletableFuture<Void> giveBack(long thread) {
    return leave(thread, part -> part.giveBack(thread));
  }

  private CompletableFuture<Void> leave(long thread, Function<Holds, CompletableFuture<?>> how) {
    renewed.computeIfPresent(slot(thread), (slot, holds) -> add(holds, -1));
    return Futures.inReverse(parts.size(), at -> how.apply(parts.get(at)));
  }

  private static AtomicInteger add(AtomicInteger holds, int change) {
    return holds.addAndGet(change) == 0 ? null : holds;
  }

  @Override
  public CompletableFuture<Integer> count(long thread) {
    AtomicInteger holds = renewed.get(slot(thread));
    CompletableFuture<Integer> least = completedFuture(Integer.MAX_VALUE);
    for (int at = parts.size() - 1; at >= 0; at--) {
      Holds part = parts.get(at);
      least =
          least.thenCompose(
              found ->
                  found == 0
                      ? completedFuture(0)
                      : part.count(thread).thenApply(count -> Math.min(found, count)));
    }
    return least.thenCompose(count -> count > 0 ? completedFuture(count) : drop(thread, holds));
  }

  /**
   * A holder that hears of a loss does not unlock, and the other parts would be renewed for ever.
   */
  private CompletableFuture<Integer> drop(long thread, AtomicInteger holds) {
    // Another counter, or none, means that the thread has unlocked since the question was asked.
    boolean isLost = holds != null && renewed.remove(slot(thread), holds);
    return Futures.inReverse(isLost ? holds.get() : 0, hold -> release(thread))
        .handle((none, failure) -> 0);
  }

  private Object slot(long thread) {
    return List.of(id(), thread);
  }

  @Override
  public CompletableFuture<Boolean> isLocked() {
    return askFrom(parts.size() - 1, Holds::isLocked, false);
  }

  @Override
  public CompletableFuture<Long> timeToLive() {
    return askFrom(parts.size() - 1, Holds::timeToLive, FREE);
  }

  @Override
  public CompletableFuture<Long> token() {
    return askFrom(parts.size() - 1, Holds::token, 0L);
  }

  /** The answer of the last part that is not free. */
  private <T> CompletableFuture<T> askFrom(
      int at, Function<Holds, CompletableFuture<T>> question, T ifFree) {
    return question
        .apply(parts.get(at))
        .thenCompose(
            answer ->
                at == 0 || !answer.equals(ifFree)
                    ? completedFuture(answer)
                    : askFrom(at - 1, question, ifFree));
  }

  @Override
  public CompletableFuture<Boolean> force() {
    return Futures.count(parts.stream().map(Holds::force).collect(toList())).thenApply(n -> n > 0);
  }

  @Override
  public CompletableFuture<?> extend(Duration lease) {
    return Futures.inReverse(parts.size(), at -> parts.get(at).extend(lease));
  }
}
