package io.holdfast.redisson;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.HoldfastException;
import io.holdfast.UnavailableException;
import io.holdfast.internal.Interrupts;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.redisson.api.RFuture;
import org.redisson.client.RedisConnectionException;
import org.redisson.client.RedisException;
import org.redisson.misc.CompletableFutureWrapper;

/** Joins futures, passes their cancellation on, and gives the failures that Redisson would. */
final class Futures {
  /** Redisson's default time for a reply. */
  private static final long ANSWER_SECONDS = 3;

  /** Gives back what was taken for a caller who has gone. */
  interface Undo<T> {
    CompletableFuture<?> of(T value);
  }

  private Futures() {}

  static Throwable unwrap(Throwable failure) {
    return failure instanceof CompletionException ? failure.getCause() : failure;
  }

  static RuntimeException translate(Throwable failure) {
    Throwable cause = unwrap(failure);
    if (cause instanceof UnavailableException) {
      return new RedisConnectionException(cause.getMessage(), cause);
    }
    return cause instanceof RuntimeException && !(cause instanceof HoldfastException)
        ? (RuntimeException) cause
        : new RedisException(cause.getMessage(), cause);
  }

  /** To cancel the result stops nothing, so no release ends halfway. */
  static <T> CompletableFuture<T> translated(CompletableFuture<? extends T> future) {
    return map(future.copy(), value -> value, CompletableFuture::completedFuture);
  }

  /** RFuture's methods differ between Redisson's versions, and its wrapper has the right ones. */
  static <T> RFuture<T> wrap(CompletableFuture<T> future) {
    return new CompletableFutureWrapper<>(translated(future));
  }

  /** The same for a wait, whose value is undone if a cancellation crosses with it. */
  static <T, U> RFuture<U> wrap(CompletableFuture<T> wait, Function<T, U> to, Undo<T> undo) {
    return new CompletableFutureWrapper<>(map(wait, to, undo));
  }

  /** Cancelling the result cancels the source. A value that nobody gets is undone. */
  static <T, U> CompletableFuture<U> map(
      CompletableFuture<T> source, Function<T, U> to, Undo<T> undo) {
    CompletableFuture<U> result = new CompletableFuture<>();
    deliver(until(result, source), result, to, undo);
    return result;
  }

  /** Completes the result as the source does. A value that nobody gets is undone, unless null. */
  static <T, U> void deliver(
      CompletableFuture<T> source, CompletableFuture<U> result, Function<T, U> to, Undo<T> undo) {
    var unused =
        source.whenComplete(
            (value, failure) -> {
              if (failure != null) {
                result.completeExceptionally(translate(failure));
              } else if (!result.complete(to.apply(value)) && value != null) {
                var unusedToo = undo.of(value);
              }
            });
  }

  /** Cancels the wait once nobody wants it. */
  static <T> CompletableFuture<T> until(CompletableFuture<?> wanted, CompletableFuture<T> wait) {
    var unused = wanted.whenComplete((value, failure) -> wait.cancel(true));
    return wait;
  }

  /** The server's answer, or what is known here if that fails or is late. */
  static <T> CompletableFuture<T> orElse(CompletableFuture<T> answer, Supplier<T> known) {
    CompletableFuture<T> inTime = answer.copy().orTimeout(ANSWER_SECONDS, SECONDS);
    return inTime
        .handle((value, failure) -> failure == null)
        // The caller's callbacks must not run on the JDK's one timer thread.
        .thenCompose(isAnswered -> isAnswered ? inTime : CompletableFuture.supplyAsync(known));
  }

  /** Makes every call in turn, from the last to the first. It fails as the earliest failure did. */
  static CompletableFuture<Void> inReverse(int count, IntFunction<CompletableFuture<?>> call) {
    CompletableFuture<Throwable> outcome = CompletableFuture.completedFuture(null);
    for (int left = count; left > 0; left--) {
      int at = left - 1;
      outcome =
          outcome.thenCompose(
              earlier ->
                  call.apply(at).handle((none, failure) -> earlier == null ? failure : earlier));
    }
    return outcome.thenAccept(
        failure -> {
          if (failure != null) {
            throw translate(failure);
          }
        });
  }

  /** How many are true. */
  static CompletableFuture<Integer> count(List<CompletableFuture<Boolean>> answers) {
    return CompletableFuture.allOf(answers.toArray(new CompletableFuture<?>[0]))
        .thenApply(all -> (int) answers.stream().filter(CompletableFuture::join).count());
  }

  static <T> T await(CompletableFuture<T> future) {
    try {
      return future.join();
    } catch (CompletionException failure) {
      throw translate(failure);
    }
  }

  /**
   * Waits. After an interrupt it asks the question, to learn whether a server answers, and fails if
   * none does. The interrupt stays set.
   */
  static <T> T awaitUnlessOut(CompletableFuture<T> wait, Supplier<CompletableFuture<?>> question) {
    try {
      return wait.get();
    } catch (ExecutionException failure) {
      throw translate(failure.getCause());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      CompletableFuture<Boolean> answered =
          CompletableFuture.completedFuture(null)
              .thenCompose(none -> question.get().thenApply(answer -> true));
      RedisException outage = new RedisException("interrupted while no server answers", e);
      var unused = orElse(answered, () -> wait.completeExceptionally(outage));
      return await(wait);
    }
  }

  /** An interrupt cancels the wait. One that comes too late for that stays set. */
  static <T> T awaitInterruptibly(Supplier<CompletableFuture<T>> begin)
      throws InterruptedException {
    Interrupts.check();
    CompletableFuture<T> wait = begin.get();
    try {
      return wait.get();
    } catch (ExecutionException failure) {
      throw translate(failure.getCause());
    } catch (InterruptedException e) {
      if (wait.cancel(true)) {
        throw e;
      }
      Thread.currentThread().interrupt();
      return await(wait);
    }
  }
}
