package io.holdfast.redisson;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.delayedExecutor;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.UnavailableException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Takes several things in order, and ends with all of them or none.
 *
 * <p>Once a round has the first, it has only a short time for the rest: the slack. If that is not
 * enough, it gives everything back and another round begins, so it cannot deadlock. All but the
 * last get a lease that is longer by the slack, so that none ends before the last one's.
 */
final class Rounds<T> {
  private static final long FIRST_SLACK = MILLISECONDS.toNanos(250);
  private static final long LONGEST_PAUSE = MILLISECONDS.toNanos(100);

  /** A short wait gives up on a failover sooner than a long one, so it is tried again. */
  private static final long EARLY_FAILURE = SECONDS.toNanos(8);

  interface Steps<T> {
    int size();

    /** Takes the one after those given. It gives null if that is busy, and can be cancelled. */
    CompletableFuture<T> take(List<T> taken, Duration wait, Duration lease);

    CompletableFuture<?> undo(int at, T taken);
  }

  /** Null if the wait ends first. Cancelling it gives back what has been taken. */
  final CompletableFuture<List<T>> result = new CompletableFuture<>();

  private final Steps<T> steps;
  private final Duration wait;
  private final Duration lease;
  private final long longestSlack;
  private final long startedAt = System.nanoTime();

  // One stage runs at a time, and each follows the one before it.
  private final List<T> taken = new ArrayList<>();
  private long slack;
  private long firstTakenAt;
  private long answeredAt = startedAt;

  /** A null lease is the watchdog's. */
  Rounds(Steps<T> steps, Duration wait, Duration lease, Duration longestSlack) {
    this.steps = steps;
    this.wait = wait;
    this.lease = lease;
    this.longestSlack = longestSlack.toNanos();
    slack = lease == null ? this.longestSlack : FIRST_SLACK;
    begin();
  }

  private long timeLeft() {
    return Math.max(0, NANOSECONDS.convert(wait) - (System.nanoTime() - startedAt));
  }

  private void begin() {
    var unused = completedFuture(null).thenCompose(none -> takeRest()).whenComplete(this::end);
  }

  private CompletableFuture<Boolean> takeRest() {
    if (taken.size() == steps.size() || result.isDone()) {
      return completedFuture(!result.isDone());
    }
    boolean isLast = taken.size() == steps.size() - 1;
    Duration longer = lease == null || isLast ? lease : lease.plusNanos(slack);
    return Futures.until(result, steps.take(taken, nextWait(), longer))
        .thenCompose(
            next -> {
              if (next == null) {
                return completedFuture(false);
              }
              firstTakenAt = taken.isEmpty() ? System.nanoTime() : firstTakenAt;
              taken.add(next);
              return takeRest();
            });
  }

  private Duration nextWait() {
    if (taken.isEmpty()) {
      return wait.equals(Holds.FOREVER) ? wait : Duration.ofNanos(timeLeft());
    }
    long slackLeft = Math.max(0, slack - (System.nanoTime() - firstTakenAt));
    return Duration.ofNanos(Math.min(timeLeft(), slackLeft));
  }

  private void end(Boolean hasAll, Throwable failure) {
    long now = System.nanoTime();
    long took = now - firstTakenAt;
    if (failure != null) {
      boolean isOutage = Futures.translate(failure).getCause() instanceof UnavailableException;
      boolean goesOn = isOutage && now - answeredAt < EARLY_FAILURE && timeLeft() > 0;
      undoAndThen(
          goesOn ? this::begin : () -> result.completeExceptionally(Futures.translate(failure)));
      return;
    }
    answeredAt = now;
    if (!hasAll) {
      slack = Math.max(slack, Math.min(2 * slack, longestSlack));
      undoAndThen(timeLeft() == 0 ? () -> result.complete(null) : this::beginAfterPause);
    } else if (lease != null && steps.size() > 1 && took > slack) {
      slack = 2 * took;
      undoAndThen(this::begin);
    } else if (!result.complete(List.copyOf(taken))) {
      undoAndThen(() -> {});
    }
  }

  /** So that two which have just met do not meet again. */
  private void beginAfterPause() {
    long pause = Math.min(ThreadLocalRandom.current().nextLong(LONGEST_PAUSE), timeLeft());
    delayedExecutor(pause, NANOSECONDS).execute(this::begin);
  }

  /** What cannot be given back is no longer renewed, and runs out. */
  private void undoAndThen(Runnable next) {
    var unused =
        Futures.inReverse(taken.size(), at -> steps.undo(at, taken.get(at)))
            .whenComplete(
                (none, failure) -> {
                  taken.clear();
                  if (!result.isDone()) {
                    next.run();
                  }
                });
  }
}
