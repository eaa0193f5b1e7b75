package io.holdfast;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;

/** A queue for each name, of which the first few may go ahead. To queue takes no thread. */
final class WaitQueue {
  private final int width;

  /** No queue is empty. */
  private final Map<Object, Set<Place>> queues = new HashMap<>();

  WaitQueue(int width) {
    this.width = width;
  }

  synchronized Place join(Object name) {
    Set<Place> queue = queues.computeIfAbsent(name, it -> new LinkedHashSet<>(2));
    Place place = new Place(name);
    queue.add(place);
    if (queue.size() <= width) {
      place.ready.complete(null);
    }
    return place;
  }

  synchronized boolean isEmpty() {
    return queues.isEmpty();
  }

  private synchronized List<Place> placesOf(Object name) {
    return List.copyOf(queues.getOrDefault(name, Set.of()));
  }

  /** Returns the last of those that may now go ahead, or null if there is room to spare. */
  private synchronized Place remove(Place place) {
    Set<Place> queue = queues.get(place.name);
    if (queue != null && queue.remove(place) && queue.isEmpty()) {
      queues.remove(place.name);
    }
    boolean isFull = queue != null && queue.size() >= width;
    return isFull ? queue.stream().skip(width - 1L).findFirst().orElseThrow() : null;
  }

  /** Closing it leaves the queue, whether or not it was ready. */
  final class Place implements AutoCloseable {
    final CompletableFuture<Void> ready = new CompletableFuture<>();

    /** Completes if another in this queue has given up on the server. */
    final CompletableFuture<Throwable> outage = new CompletableFuture<>();

    private final Object name;

    private Place(Object name) {
      this.name = name;
    }

    /** Tells whether it was ready by that time. */
    boolean await(long deadline) throws InterruptedException {
      try {
        ready.get(Clock.until(deadline), NANOSECONDS);
        return true;
      } catch (TimeoutException | ExecutionException notReady) {
        return false;
      }
    }

    void tellOfOutage(Throwable cause) {
      placesOf(name).forEach(place -> place.outage.complete(cause));
    }

    @Override
    public void close() {
      Place next = remove(this);
      if (next != null) {
        next.ready.complete(null);
      }
    }
  }
}
