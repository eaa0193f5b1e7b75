package io.holdfast.redisson;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.holdfast.Grant;
import io.holdfast.Holder;
import io.holdfast.Holdfast;
import io.holdfast.HoldfastException;
import io.holdfast.LockInfo;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import io.holdfast.ReentrantHolder;
import io.holdfast.RefusedException;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * One key in one mode, held by thread ids under Redisson's rules. The chief of them is that a lock
 * which has been lost is simply not held: its holder need not unlock it, and may take it anew.
 *
 * <p>A lease is null for the watchdog's. A token is null for a lock that was busy.
 */
final class Holds {
  static final Duration FOREVER = ChronoUnit.FOREVER.getDuration();

  /** A renewal never shortens a lease, so this one only asks whether the grant is live. */
  private static final Duration PROBE = Duration.ofMillis(1);

  /** One of the holder's blocking calls. */
  interface Attempt<E extends Exception> {
    Optional<Grant> on(ReentrantHolder holder, NamedLock terms) throws E;
  }

  private final Holdfast holdfast;
  private final NamedLock lock;

  Holds(Holdfast holdfast, NamedLock lock) {
    this.holdfast = holdfast;
    this.lock = lock;
  }

  String name() {
    return lock.keys().get(0);
  }

  @SuppressWarnings("deprecation") // Its successor needs Java 19.
  static long currentThread() {
    return Thread.currentThread().getId();
  }

  private ReentrantHolder holder(long thread) {
    return holdfast.holder(thread).forgetful();
  }

  private NamedLock terms(Duration lease) {
    return lease == null ? lock : lock.lease(lease).withoutWatchdog().notice(Duration.ZERO);
  }

  /** For the current thread. The attempt is to last for {@code wait}. */
  <E extends Exception> Long acquire(Duration wait, Duration lease, Attempt<E> attempt) throws E {
    long thread = currentThread();
    ReentrantHolder holder = holder(thread);
    try {
      try {
        return tokenOf(attempt.on(holder, terms(lease)));
      } catch (HoldfastException failure) {
        if (!Failures.await(foundStaleHold(thread, failure))) {
          throw failure;
        }
        return tokenOf(attempt.on(holder, terms(lease)));
      }
    } catch (HoldfastException failure) {
      return busyOrThrow(failure, wait);
    }
  }

  /** If the result is cancelled, the wait ends and a grant that crossed with that is given back. */
  <T> CompletableFuture<T> acquireAsync(
      long thread, Duration wait, Duration lease, Function<Long, T> fromToken) {
    CompletableFuture<T> result = new CompletableFuture<>();
    NamedLock terms = terms(lease);
    ReentrantHolder holder = holder(thread);
    CompletableFuture<Optional<Grant>> first = until(result, holder.tryLockAsync(terms, wait));
    var unused =
        first
            .handle((grant, failure) -> Failures.unwrap(failure))
            .thenCompose(failure -> foundStaleHold(thread, failure))
            .thenCompose(stale -> stale ? until(result, holder.tryLockAsync(terms, wait)) : first)
            .handle(
                (grant, failure) -> failure == null ? tokenOf(grant) : busyOrThrow(failure, wait))
            .whenComplete(
                (token, failure) -> {
                  if (failure != null) {
                    result.completeExceptionally(Failures.unwrap(failure));
                  } else if (!result.complete(fromToken.apply(token)) && token != null) {
                    var unusedToo = holder.unlockAsync(lock);
                  }
                });
    return result;
  }

  /** Whether an acquire failed only for an earlier hold that was gone, and is now forgotten. */
  private CompletableFuture<Boolean> foundStaleHold(long thread, Throwable failure) {
    return isReaderAskingToWrite(failure)
        ? new Holds(holdfast, lock.shared()).count(thread).thenApply(reads -> reads == 0)
        : completedFuture(failure instanceof LockLostException);
  }

  private static boolean isReaderAskingToWrite(Throwable failure) {
    return failure instanceof RefusedException
        && ((RefusedException) failure).code().equals("WRONGMODE");
  }

  private static <T> CompletableFuture<T> until(
      CompletableFuture<?> wanted, CompletableFuture<T> wait) {
    var unused = wanted.whenComplete((value, failure) -> wait.cancel(true));
    return wait;
  }

  private static Long tokenOf(Optional<Grant> grant) {
    return grant.map(Grant::token).orElse(null);
  }

  /** A reader that asks to write would wait for itself. */
  private static Long busyOrThrow(Throwable failure, Duration wait) {
    Throwable cause = Failures.unwrap(failure);
    if (isReaderAskingToWrite(cause) && !wait.equals(FOREVER)) {
      return null;
    }
    throw Failures.translate(cause);
  }

  void release() {
    try {
      holder(currentThread()).unlock(lock);
    } catch (HoldfastException failure) {
      throw Failures.ofUnlock(failure);
    }
  }

  CompletableFuture<Void> releaseAsync(long thread) {
    return holder(thread)
        .unlockAsync(lock)
        .exceptionally(
            failure -> {
              throw Failures.ofUnlock(failure);
            });
  }

  /** Asks the server too, since another client may have forced the lock open. */
  CompletableFuture<Integer> count(long thread) {
    ReentrantHolder holder = holder(thread);
    Grant grant = holder.grant(lock).orElse(null);
    if (grant == null) {
      return completedFuture(0);
    }
    return grant
        .renewAsync(PROBE)
        .handle(
            (none, failure) -> {
              if (failure != null && grant.isHeld()) {
                throw Failures.translate(failure);
              }
              return holder.holdCount(lock);
            });
  }

  /** To the server, a writer that also reads is only a writer. */
  CompletableFuture<Boolean> isLocked() {
    Optional<Long> own = holder(currentThread()).grant(lock).map(Grant::token);
    return ask(
        info ->
            isInThisMode(info)
                || info.holders().stream().anyMatch(it -> own.equals(Optional.of(it.token()))));
  }

  CompletableFuture<Long> timeToLive() {
    return ask(info -> info.isLocked() ? info.remaining().toMillis() : -2);
  }

  /** The present holder's, whoever that is. It is 0 for a free lock, whose token is not kept. */
  CompletableFuture<Long> token() {
    return ask(info -> info.holders().stream().map(Holder::token).findFirst().orElse(0L));
  }

  CompletableFuture<Boolean> force() {
    return ask(
        info -> {
          if (!isInThisMode(info)) {
            return false;
          }
          info.holders().forEach(it -> holdfast.breakLock(name(), it.token()));
          return !info.holders().isEmpty();
        });
  }

  private boolean isInThisMode(LockInfo info) {
    return info.isLocked() && info.isShared() == lock.isShared();
  }

  private <T> CompletableFuture<T> ask(Function<LockInfo, T> question) {
    return holdfast
        .infoAsync(name())
        .thenApply(question)
        .exceptionally(
            failure -> {
              throw Failures.translate(failure);
            });
  }
}
