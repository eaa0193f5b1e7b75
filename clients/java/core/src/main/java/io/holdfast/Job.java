package io.holdfast;

import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** A blocking call that runs for a future. */
final class Job<T> {
  final CompletableFuture<T> result = new CompletableFuture<>();

  /** Set only while the call runs, so that an interrupt cannot hit what the thread does next. */
  private Thread runner;

  /** Interrupts the call if the result is no longer wanted. */
  synchronized void interruptIfDone() {
    if (runner != null && result.isDone()) {
      runner.interrupt();
    }
  }

  private synchronized void setRunner(Thread thread) {
    runner = thread;
    interruptIfDone();
  }

  /** What the call returns although it is no longer wanted is undone. */
  void run(Callable<T> call, Consumer<T> undo) {
    try {
      T value;
      try {
        setRunner(Thread.currentThread());
        value = call.call();
      } finally {
        setRunner(null);
        Thread.interrupted();
      }
      if (!result.complete(value)) {
        undo.accept(value);
      }
    } catch (Exception | Error failure) {
      result.completeExceptionally(failure);
    }
  }
}
