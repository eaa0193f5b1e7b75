package io.holdfast.internal;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;

/**
 * A queue for each name, of which the first few may go ahead. All the queues are in order of
 * arrival, so two that stand in several cannot block each other.
 */
public final class Turns<K> {
  private final int width;

  /** No queue is empty. Turns mostly leave from the front. */
  private final Map<K, Deque<Turn>> queues = new HashMap<>();

  public Turns(int width) {
    this.width = width;
  }

  public Turn join(List<K> names) {
    Turn turn = new Turn(names);
    synchronized (this) {
      names.forEach(name -> queues.computeIfAbsent(name, n -> new ArrayDeque<>(2)).add(turn));
      if (mayGo(turn)) {
        turn.ready.complete(null);
      }
    }
    return turn;
  }

  private boolean mayGo(Turn turn) {
    for (K name : turn.names) {
      Deque<Turn> queue = queues.get(name);
      if (queue.size() > width && queue.stream().limit(width).noneMatch(turn::equals)) {
        return false;
      }
    }
    return true;
  }

  /** Returns those that may now go ahead. */
  private synchronized List<Turn> remove(Turn turn) {
    List<Turn> next = new ArrayList<>();
    for (K name : turn.names) {
      Deque<Turn> queue = queues.get(name);
      queue.remove(turn);
      if (queue.isEmpty()) {
        queues.remove(name);
      } else if (queue.size() >= width) {
        queue.stream().skip(width - 1L).findFirst().ifPresent(next::add);
      }
    }
    next.removeIf(other -> !mayGo(other));
    return next;
  }

  /** A place in the queues. It must be left exactly once. */
  public final class Turn {
    private final List<K> names;
    private final CompletableFuture<Void> ready = new CompletableFuture<>();

    private Turn(List<K> names) {
      this.names = names;
    }

    public CompletableFuture<Void> ready() {
      return ready;
    }

    /** Tells whether the turn came before the deadline. */
    public boolean await(long deadline) throws InterruptedException {
      try {
        ready.get(Clock.until(deadline), NANOSECONDS);
        return true;
      } catch (TimeoutException | ExecutionException notReady) {
        return false;
      }
    }

    public void leave() {
      remove(this).forEach(next -> next.ready.complete(null));
    }
  }
}
