package io.holdfast.redisson;

import static io.holdfast.redisson.Futures.until;
import static io.holdfast.redisson.Holds.currentThread;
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
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Function;

/** One key of Holdfast's, in one mode. The blocking calls run on the caller's own thread. */
final class KeyHolds implements Holds {
  /** A renewal never shortens a lease, so this one only asks whether the grant is live. */
  private static final Duration PROBE = Duration.ofMillis(1);

  /** One of the holder's blocking calls. */
  private interface Attempt<E extends Exception> {
    Optional<Grant> on(ReentrantHolder holder, NamedLock terms) throws E;
  }

  private final Holdfast holdfast;
  private final NamedLock lock;
  private final boolean isReentrant;

  /** For {@link #extend}, which Redisson calls without a thread's id. */
  private final Queue<Grant> leased = new ConcurrentLinkedQueue<>();

  KeyHolds(Holdfast holdfast, NamedLock lock, boolean isReentrant) {
    this.holdfast = holdfast;
    this.lock = lock;
    this.isReentrant = isReentrant;
  }

  private String key() {
    return lock.keys().get(0);
  }

  @Override
  public String id() {
    return key() + (lock.isShared() ? " shared" : " alone");
  }

  private ReentrantHolder holder(long thread) {
    return holdfast.holder(thread).forgetful();
  }

  private NamedLock terms(Duration lease) {
    return lease == null ? lock : lock.fixedLease(lease);
  }

  @Override
  public Long lock(Duration wait, Duration lease) throws InterruptedException {
    return lock(wait, lease, (holder, terms) -> holder.tryLock(terms, wait));
  }

  private <E extends Exception> Long lock(Duration wait, Duration lease, Attempt<E> attempt)
      throws E {
    long thread = currentThread();
    ReentrantHolder holder = holder(thread);
    try {
      try {
        return accept(thread, lease, attempt.on(holder, terms(lease)));
      } catch (HoldfastException failure) {
        if (!Futures.await(foundStaleHold(thread, failure))) {
          throw failure;
        }
        return accept(thread, lease, attempt.on(holder, terms(lease)));
      }
    } catch (HoldfastException failure) {
      return busyOrThrow(failure, wait);
    }
  }

  @Override
  public Long lockUninterruptibly(Duration wait, Duration lease) {
    return lock(
        wait,
        lease,
        (holder, terms) -> wait.isZero() ? holder.tryLock(terms) : Optional.of(holder.lock(terms)));
  }

  @Override
  public CompletableFuture<Long> acquire(long thread, Duration wait, Duration lease) {
    CompletableFuture<Long> result = new CompletableFuture<>();
    NamedLock terms = terms(lease);
    ReentrantHolder holder = holder(thread);
    CompletableFuture<Optional<Grant>> first = until(result, holder.tryLockAsync(terms, wait));
    CompletableFuture<Long> outcome =
        first
            .handle((grant, failure) -> Futures.unwrap(failure))
            .thenCompose(failure -> foundStaleHold(thread, failure))
            .thenCompose(stale -> stale ? until(result, holder.tryLockAsync(terms, wait)) : first)
            .handle(
                (grant, failure) ->
                    failure == null ? accept(thread, lease, grant) : busyOrThrow(failure, wait));
    Futures.deliver(outcome, result, token -> token, token -> giveBack(thread));
    return result;
  }

  /** Whether an acquire failed only for an earlier hold that was gone, and is now forgotten. */
  private CompletableFuture<Boolean> foundStaleHold(long thread, Throwable failure) {
    return isReaderAskingToWrite(failure)
        ? new KeyHolds(holdfast, lock.shared(), true).count(thread).thenApply(reads -> reads == 0)
        : completedFuture(failure instanceof LockLostException);
  }

  private static boolean isReaderAskingToWrite(Throwable failure) {
    return failure instanceof RefusedException
        && ((RefusedException) failure).code().equals("WRONGMODE");
  }

  private Long accept(long thread, Duration lease, Optional<Grant> grant) {
    if (grant.isEmpty()) {
      return null;
    } else if (!isReentrant && grant.get().isReentry()) {
      Futures.await(giveBack(thread));
      throw new IllegalMonitorStateException(
          "the " + lock + " is not reentrant, and thread " + thread + " holds it");
    } else if (lease != null) {
      leased.removeIf(it -> !it.isHeld());
      leased.add(grant.get());
    }
    return grant.get().token();
  }

  /** A reader that asks to write would wait for itself. */
  private static Long busyOrThrow(Throwable failure, Duration wait) {
    Throwable cause = Futures.unwrap(failure);
    if (isReaderAskingToWrite(cause) && !wait.equals(FOREVER)) {
      return null;
    }
    throw Futures.translate(cause);
  }

  @Override
  public void unlock() {
    try {
      holder(currentThread()).unlock(lock);
    } catch (HoldfastException failure) {
      throw ofUnlock(failure);
    }
  }

  @Override
  public CompletableFuture<Void> release(long thread) {
    return holder(thread)
        .unlockAsync(lock)
        .exceptionally(
            failure -> {
              throw ofUnlock(Futures.unwrap(failure));
            });
  }

  private static RuntimeException ofUnlock(Throwable failure) {
    if (!(failure instanceof LockLostException)) {
      return Futures.translate(failure);
    }
    RuntimeException notHeld = new IllegalMonitorStateException(failure.getMessage());
    notHeld.initCause(failure);
    return notHeld;
  }

  @Override
  public CompletableFuture<Void> giveBack(long thread) {
    return holder(thread).giveBackAsync(lock);
  }

  /** Asks the server too, since another client may have forced the lock open. */
  @Override
  public CompletableFuture<Integer> count(long thread) {
    ReentrantHolder holder = holder(thread);
    Grant grant = holder.grant(lock).orElse(null);
    if (grant == null) {
      return completedFuture(0);
    }
    return Futures.orElse(grant.renewAsync(PROBE), () -> null)
        .thenApply(none -> holder.holdCount(lock));
  }

  /** To the server, a writer that also reads is only a writer. */
  @Override
  public CompletableFuture<Boolean> isLocked() {
    Optional<Long> own = holder(currentThread()).grant(lock).map(Grant::token);
    return ask(
        info ->
            isInThisMode(info)
                || info.holders().stream().anyMatch(it -> own.equals(Optional.of(it.token()))),
        Grant::isHeld);
  }

  @Override
  public CompletableFuture<Long> timeToLive() {
    return ask(
        info -> info.isLocked() ? info.remaining().toMillis() : FREE,
        own -> own.isHeld() ? own.remaining().toMillis() : FREE);
  }

  @Override
  public CompletableFuture<Long> token() {
    return ask(
        info -> info.holders().stream().map(Holder::token).findFirst().orElse(0L), Grant::token);
  }

  /** A holder's question must not fail, or the unlock that follows it would be skipped. */
  private <T> CompletableFuture<T> ask(Function<LockInfo, T> question, Function<Grant, T> ifOut) {
    CompletableFuture<T> answer = holdfast.infoAsync(key()).thenApply(question);
    return holder(currentThread())
        .grant(lock)
        .map(own -> Futures.orElse(answer, () -> ifOut.apply(own)))
        .orElse(answer);
  }

  @Override
  public CompletableFuture<Boolean> force() {
    return holdfast
        .infoAsync(key())
        .thenApply(
            info -> {
              if (!isInThisMode(info)) {
                return false;
              }
              info.holders().forEach(it -> holdfast.breakLock(key(), it.token()));
              return !info.holders().isEmpty();
            });
  }

  private boolean isInThisMode(LockInfo info) {
    return info.isLocked() && info.isShared() == lock.isShared();
  }

  @Override
  public CompletableFuture<?> extend(Duration lease) {
    return CompletableFuture.allOf(
        leased.stream()
            .filter(Grant::isHeld)
            .map(grant -> grant.renewAsync(lease).exceptionally(e -> ifStillHeld(grant, e)))
            .toArray(CompletableFuture<?>[]::new));
  }

  /** Another reader may unlock meanwhile. */
  private static Void ifStillHeld(Grant grant, Throwable failure) {
    if (grant.isHeld()) {
      throw Futures.translate(failure);
    }
    return null;
  }
}
