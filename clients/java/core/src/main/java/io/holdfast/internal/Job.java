package io.holdfast.internal;

import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** A blocking call that runs for a future. */
final class Job<T> {
  private final Callable<T> call;
  private final Consumer<T> undo;
  private final CompletableFuture<T> result = new CompletableFuture<>();

  /** Set only while the call runs, so that an interrupt cannot hit the thread's next task. */
  private Thread runner;

  private boolean interrupted;

  Job(Callable<T> call, Consumer<T> undo) {
    this.call = call;
    this.undo = undo;
  }

  CompletableFuture<T> result() {
    return result;
  }

  synchronized void interrupt() {
    interrupted = true;
    if (runner != null) {
      runner.interrupt();
    }
  }

  private synchronized void setRunner(Thread thread) {
    runner = thread;
    if (interrupted) {
      interrupt();
    }
  }

  /** Makes the call, and gives what completes the result. That runs callbacks, so it may block. */
  Runnable work() {
    Runnable delivery;
    setRunner(Thread.currentThread());
    try {
      T value = call.call();
      delivery =
          () -> {
            if (!result.complete(value)) {
              undo.accept(value);
            }
          };
    } catch (Exception | Error failure) {
      delivery = () -> result.completeExceptionally(failure);
    }
    setRunner(null);
    // A cancellation must reach neither the callbacks nor the thread's next job.
    Thread.interrupted();
    return delivery;
  }
}
