package io.holdfast.internal;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.Executor;

/**
 * Runs jobs in order on a limited number of workers. A fixed thread pool would start all of its
 * threads, even for jobs that come one at a time.
 */
final class Senders {
  private final Executor workers;
  private final Deque<Job<?>> queue = new ArrayDeque<>();

  /** It is 0 only if the queue is empty. */
  private int running;

  Senders(Executor workers) {
    this.workers = workers;
  }

  synchronized void add(Job<?> job) {
    queue.add(job);
    if (running < Pool.PROMPT_REQUESTS) {
      workers.execute(this::work);
      running++;
    }
  }

  private void work() {
    Job<?> job = next();
    while (job != null) {
      Runnable delivery = job.work();
      job = next();
      if (job == null) {
        // This worker no longer counts, so a callback that blocks it holds up no job.
        delivery.run();
      } else {
        workers.execute(delivery);
      }
    }
  }

  private synchronized Job<?> next() {
    Job<?> job = queue.poll();
    if (job == null && --running == 0) {
      notifyAll();
    }
    return job;
  }

  synchronized void awaitIdle(long deadline) throws InterruptedException {
    while (running > 0 && Clock.until(deadline) > 0) {
      NANOSECONDS.timedWait(this, Clock.until(deadline));
    }
  }
}
