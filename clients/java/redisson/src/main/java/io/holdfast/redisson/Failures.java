package io.holdfast.redisson;

import io.holdfast.HoldfastException;
import io.holdfast.LockLostException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.redisson.client.RedisException;

/** Turns the client's exceptions into those that Redisson's callers catch. */
final class Failures {
  private Failures() {}

  static Throwable unwrap(Throwable failure) {
    return failure instanceof CompletionException ? failure.getCause() : failure;
  }

  static RuntimeException translate(Throwable failure) {
    Throwable cause = unwrap(failure);
    return cause instanceof RuntimeException && !(cause instanceof HoldfastException)
        ? (RuntimeException) cause
        : new RedisException(cause.getMessage(), cause);
  }

  static RuntimeException ofUnlock(Throwable failure) {
    Throwable cause = unwrap(failure);
    if (!(cause instanceof LockLostException)) {
      return translate(cause);
    }
    RuntimeException notHeld = new IllegalMonitorStateException(cause.getMessage());
    notHeld.initCause(cause);
    return notHeld;
  }

  static <T> T await(CompletableFuture<T> future) {
    try {
      return future.join();
    } catch (CompletionException failure) {
      throw translate(failure);
    }
  }
}
