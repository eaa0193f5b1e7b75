package io.holdfast.internal;

import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** A blocking call that runs for a future. */
final class Job<T> implements Runnable {
  private final Callable<T> call;
  private final Consumer<T> undo;
  private final Executor callbacks;
  private final CompletableFuture<T> result = new CompletableFuture<>();

  /** Set only while the call runs, so that an interrupt cannot hit the thread's next task. */
  private Thread runner;

  private boolean interrupted;

  Job(Callable<T> call, Consumer<T> undo, Executor callbacks) {
    this.call = call;
    this.undo = undo;
    this.callbacks = callbacks;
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

  @Override
  public void run() {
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
    callbacks.execute(delivery);
  }
}
