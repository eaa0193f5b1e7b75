package io.holdfast.internal;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A client's threads, all daemons. An application's callbacks each get a worker, and the number of
 * workers has no limit, so a slow callback delays no renewal.
 */
public final class Threads {
  private static final Logger LOG = LoggerFactory.getLogger("io.holdfast");
  private static final long IDLE_SECONDS = 10;

  private final ScheduledThreadPoolExecutor timer =
      new ScheduledThreadPoolExecutor(1, named("timer"), new ThreadPoolExecutor.DiscardPolicy());

  private final ThreadPoolExecutor workers =
      new ThreadPoolExecutor(
          0, Integer.MAX_VALUE, IDLE_SECONDS, SECONDS, new SynchronousQueue<>(), named("worker"));

  /** For asynchronous calls that do not wait for a lock. */
  private final Senders senders = new Senders(workers);

  public Threads() {
    timer.setRemoveOnCancelPolicy(true);
  }

  private static ThreadFactory named(String role) {
    return task -> {
      Thread thread = new Thread(null, task, "holdfast-" + role, 0, false);
      thread.setDaemon(true);
      thread.setUncaughtExceptionHandler((t, bug) -> LOG.error("{} failed", t.getName(), bug));
      return thread;
    };
  }

  public void run(Runnable task) {
    workers.execute(task);
  }

  /** Runs the task on a worker at that time, unless it is cancelled or the client is closed. */
  public Future<?> at(long time, Runnable task) {
    return ringAt(time, () -> run(task));
  }

  /** The same on the timer's own thread, for a task that never blocks. */
  public Future<?> ringAt(long time, Runnable task) {
    return timer.schedule(task, Clock.until(time), NANOSECONDS);
  }

  /**
   * As a side effect, this keeps a task at the head of the timer's queue. Setting a later alarm, as
   * each acquire does, then wakes no thread.
   */
  public Future<?> everySecond(Runnable task) {
    return timer.scheduleWithFixedDelay(task, 1, 1, SECONDS);
  }

  /** Tells, without using a thread meanwhile, whether {@code event} came before the deadline. */
  public CompletableFuture<Boolean> race(CompletableFuture<?> event, long deadline) {
    if (event.isDone()) {
      return CompletableFuture.completedFuture(true);
    }
    CompletableFuture<Boolean> inTime = new CompletableFuture<>();
    Future<?> alarm = at(deadline, () -> inTime.complete(false));
    var unused = event.thenRun(() -> run(() -> inTime.complete(true)));
    var unusedToo = inTime.thenRun(() -> alarm.cancel(false));
    return inTime;
  }

  /** Makes a call that does not wait for a lock. Cancelling the result does not stop it. */
  public <T> CompletableFuture<T> send(Callable<T> call) {
    Job<T> job = new Job<>(call, unwanted -> {});
    senders.add(job);
    return job.result();
  }

  /**
   * Makes a call once {@code start} has told whether it may wait for long. Cancelling the result
   * starts the call if need be, and interrupts it. What it returns in spite of that is undone.
   */
  public <T> CompletableFuture<T> cancellable(
      CompletableFuture<Boolean> start, Callable<T> call, Consumer<T> undo) {
    Job<T> job = new Job<>(call, undo);
    var unused =
        job.result()
            .whenComplete(
                (value, failure) -> {
                  job.interrupt();
                  start.complete(false);
                });
    var unusedToo =
        start.thenAccept(
            waits -> {
              if (waits) {
                run(() -> job.work().run());
              } else {
                senders.add(job);
              }
            });
    return job.result();
  }

  /** Lets the asynchronous calls that have been made end, for at most this long. */
  public void drain(long timeout) {
    try {
      senders.awaitIdle(Clock.now() + timeout);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** The workers stay usable, to deliver the last failures, and end as soon as they are idle. */
  public void close() {
    timer.shutdownNow();
    workers.setKeepAliveTime(1, MILLISECONDS);
  }
}
