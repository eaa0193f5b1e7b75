package io.holdfast;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.WaitQueue.Place;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;

/** A client's threads, which are all daemons. */
final class Threads {
  /** Only for tasks that never block. */
  final ScheduledThreadPoolExecutor timer =
      new ScheduledThreadPoolExecutor(1, named("timer"), new ThreadPoolExecutor.DiscardPolicy());

  /** They have no limit, so a slow callback of the application delays no renewal. */
  final ThreadPoolExecutor workers =
      new ThreadPoolExecutor(
          0, Integer.MAX_VALUE, 10, SECONDS, new SynchronousQueue<>(), named("worker"));

  /** Asynchronous calls that do not wait for a lock queue here, before they take a worker. */
  final WaitQueue senders = new WaitQueue(Pool.CALLS);

  /** Asynchronous waits run here. Each has a thread, which from Java 21 is a virtual one. */
  private final Executor waiters = virtualThreadsOr(workers);

  private static Executor virtualThreadsOr(Executor platformThreads) {
    try {
      return (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    } catch (ReflectiveOperationException beforeJava21) {
      return platformThreads;
    }
  }

  private static ThreadFactory named(String role) {
    return task -> {
      Thread thread = new Thread(null, task, "holdfast-" + role, 0, false);
      thread.setDaemon(true);
      return thread;
    };
  }

  /** Each run is a task of its own, because a timer never repeats one that has failed. */
  void every(long period, Runnable task) {
    var unused = timer.scheduleAtFixedRate(() -> timer.execute(task), period, period, NANOSECONDS);
  }

  /** Makes a call once its place is ready, and then leaves the queue. */
  <T> CompletableFuture<T> inTurn(Place place, Callable<T> call, Consumer<T> undo) {
    Callable<T> callAndLeave =
        () -> {
          try (place) {
            return call.call();
          }
        };
    return after(place.ready.copy(), workers, callAndLeave, undo);
  }

  /** Makes a call that does not wait for a lock, and that an interrupt does not end. */
  <T> CompletableFuture<T> send(Callable<T> call) {
    return inTurn(senders.join(""), call, unwanted -> {});
  }

  <T> CompletableFuture<T> start(Callable<T> call) {
    return after(CompletableFuture.completedFuture(null), workers, call, unwanted -> {});
  }

  /** Makes a call that may wait for a lock, as {@link #after} does. */
  <T> CompletableFuture<T> afterWait(
      CompletableFuture<Void> start, Callable<T> call, Consumer<T> undo) {
    return after(start, waiters, call, undo);
  }

  /**
   * Makes a call once {@code start} is done. Cancelling the result starts the call if need be, and
   * interrupts it. What it returns in spite of that is undone.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // These stages cannot fail.
  private static <T> CompletableFuture<T> after(
      CompletableFuture<Void> start, Executor executor, Callable<T> call, Consumer<T> undo) {
    Job<T> job = new Job<>();
    job.result.whenComplete(
        (value, failure) -> {
          job.interruptIfDone();
          start.complete(null);
        });
    start.thenRun(() -> executor.execute(() -> job.run(call, undo)));
    return job.result;
  }

  /** Waits for work that does I/O on a worker. */
  static <T> T await(CompletableFuture<T> work, long timeout, String ifLate)
      throws IOException, InterruptedException {
    try {
      return work.get(timeout, NANOSECONDS);
    } catch (TimeoutException e) {
      throw new IOException(ifLate, e);
    } catch (ExecutionException e) {
      if (e.getCause() instanceof IOException) {
        throw (IOException) e.getCause();
      }
      throw new IllegalStateException(e.getCause().getMessage(), e.getCause());
    }
  }
}
