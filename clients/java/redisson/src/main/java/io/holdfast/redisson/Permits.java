package io.holdfast.redisson;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.delayedExecutor;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.stream.Collectors.toList;

import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import org.redisson.api.RPermitExpirableSemaphore;

/**
 * The permits of one semaphore. Each is a grant whose owner is the permit's id, so any process can
 * release it. Their number stays in Redisson's semaphore. A null lease is one without end.
 *
 * <p>During a migration an id may come from another deploy, so calls that name one go to both.
 */
final class Permits {
  private static final Duration ENDLESS = Duration.ofDays(366);
  private static final int MOST = 100_000;

  /** A waiter reads the number of permits again this often. */
  private static final Duration SLICE = Duration.ofSeconds(2);

  private static final Duration SLACK = Duration.ofSeconds(1);
  private static final Duration PROBE = Duration.ofMillis(1);

  /** By id, what ends a permit whose lease was shortened. The server never shortens one. */
  private static final Map<String, CompletableFuture<Void>> ALARMS = new ConcurrentHashMap<>();

  private final Holdfast holdfast;
  private final String key;
  private final RPermitExpirableSemaphore old;
  private final boolean takesOld;

  Permits(Holdfast holdfast, String key, RPermitExpirableSemaphore old, boolean takesOld) {
    this.holdfast = holdfast;
    this.key = key;
    this.old = old;
    this.takesOld = takesOld;
  }

  /** Gives all the ids or none. It can be cancelled. */
  CompletableFuture<List<String>> acquire(int count, Duration wait, Duration lease) {
    if (count < 0) {
      throw new IllegalArgumentException("the number of permits cannot be negative");
    } else if (count == 0) {
      return completedFuture(List.of());
    }
    return Futures.map(
        new Rounds<>(new Taking(count), wait, lease, SLACK).result,
        taken -> taken == null ? List.of() : idsIn(taken),
        taken -> release(idsIn(taken)));
  }

  private static List<String> idsIn(List<List<String>> steps) {
    return steps.stream().flatMap(List::stream).distinct().collect(toList());
  }

  /**
   * Each step takes one of our permits, and gives its id. In a migration, an extra first step takes
   * all of Redisson's, and ours then get the same ids.
   */
  private final class Taking implements Rounds.Steps<List<String>> {
    private final int count;

    Taking(int count) {
      this.count = count;
    }

    @Override
    public int size() {
      return takesOld ? count + 1 : count;
    }

    @Override
    public CompletableFuture<List<String>> take(
        List<List<String>> taken, Duration wait, Duration lease) {
      Duration slice = Collections.min(List.of(wait, SLICE));
      if (takesOld && taken.isEmpty()) {
        return Futures.map(
            old.tryAcquireAsync(count, slice.toMillis(), millis(lease), MILLISECONDS)
                .toCompletableFuture(),
            ids -> ids.isEmpty() ? null : ids,
            ids -> undo(0, ids));
      }
      // Redisson can read only ids of its own form.
      String id =
          takesOld
              ? taken.get(0).get(taken.size() - 1)
              : UUID.randomUUID().toString().replace("-", "");
      return takeOurs(id, count, slice, lease);
    }

    @Override
    public CompletableFuture<?> undo(int at, List<String> ids) {
      return takesOld && at == 0
          ? old.tryReleaseAsync(ids).toCompletableFuture()
          : releaseOurs(ids.get(0));
    }
  }

  private CompletableFuture<List<String>> takeOurs(
      String id, int wanted, Duration wait, Duration lease) {
    CompletableFuture<List<String>> result = new CompletableFuture<>();
    CompletableFuture<List<String>> outcome =
        old.getPermitsAsync()
            .toCompletableFuture()
            .thenCombine(orEndless(lease), Map::entry)
            .thenCompose(
                terms -> {
                  int limit = Math.min(terms.getKey(), MOST);
                  if (limit < wanted) {
                    return pause(wait);
                  }
                  NamedLock lock = holdfast.lock(key).permits(limit).fixedLease(terms.getValue());
                  return Futures.until(result, holdfast.owner(id).tryAcquireAsync(lock, wait))
                      .thenCompose(got -> got ? keepIfWithin(id, limit) : completedFuture(false));
                })
            .thenApply(got -> got ? List.of(id) : null);
    Futures.deliver(outcome, result, ids -> ids, ids -> releaseOurs(id));
    return result;
  }

  /** Redisson's permits end with their semaphore, whose own end may yet be put off. */
  private CompletionStage<Duration> orEndless(Duration lease) {
    return lease != null
        ? completedFuture(lease)
        : old.remainTimeToLiveAsync()
            .thenApply(left -> left > 0 ? Duration.ofHours(1).plusMillis(left) : ENDLESS);
  }

  private static CompletableFuture<Boolean> pause(Duration wait) {
    long millis = Math.min(wait.toMillis(), 200);
    return CompletableFuture.supplyAsync(() -> false, delayedExecutor(millis, MILLISECONDS));
  }

  /** The number may have been lowered during the wait. */
  private CompletableFuture<Boolean> keepIfWithin(String id, int limit) {
    return Futures.orElse(old.getPermitsAsync().toCompletableFuture(), () -> limit)
        .thenCompose(
            now -> now >= limit ? completedFuture(true) : releaseOurs(id).thenApply(was -> false));
  }

  /** How many were held. */
  CompletableFuture<Integer> release(List<String> ids) {
    return Futures.count(
        ids.stream().map(id -> either(releaseOurs(id), old.tryReleaseAsync(id))).collect(toList()));
  }

  private CompletableFuture<Boolean> releaseOurs(String id) {
    cancelAlarm(id);
    return holdfast.owner(id).releaseAsync(key);
  }

  /** Redisson's failure counts only where its permit does. */
  private CompletableFuture<Boolean> either(
      CompletableFuture<Boolean> ours, CompletionStage<Boolean> theirs) {
    return ours.thenCompose(
        was -> was && !takesOld ? completedFuture(true) : theirs.thenApply(too -> was || too));
  }

  CompletableFuture<Boolean> update(String id, Duration lease) {
    cancelAlarm(id);
    CompletableFuture<Boolean> ours =
        orEndless(lease)
            .thenCompose(
                time -> holdfast.owner(id).renewAsync(key, Collections.min(List.of(time, ENDLESS))))
            .thenApply(
                left -> {
                  if (lease != null && left.isPresent() && left.get().compareTo(lease) > 0) {
                    setAlarm(id, lease);
                  }
                  return left.isPresent();
                })
            .toCompletableFuture();
    return either(ours, old.updateLeaseTimeAsync(id, millis(lease), MILLISECONDS));
  }

  private void setAlarm(String id, Duration delay) {
    CompletableFuture<Void> alarm = new CompletableFuture<>();
    ALARMS.put(id, alarm);
    var unused =
        alarm
            .completeOnTimeout(null, delay.toMillis(), MILLISECONDS)
            .thenCompose(none -> releaseOurs(id));
  }

  private static void cancelAlarm(String id) {
    CompletableFuture<Void> alarm = ALARMS.remove(id);
    if (alarm != null) {
      alarm.cancel(false);
    }
  }

  /** In milliseconds, or -1 for one without end. It fails if the permit is not held. */
  CompletableFuture<Long> leaseOf(String id) {
    return holdfast
        .owner(id)
        .renewAsync(key, PROBE)
        .thenCompose(
            left ->
                left.isEmpty()
                    ? old.getLeaseTimeAsync(id)
                    : completedFuture(left.get().toDays() > 180 ? -1 : left.get().toMillis()));
  }

  CompletableFuture<Integer> acquired() {
    return holdfast
        .infoAsync(key)
        .thenCombine(
            old.acquiredPermitsAsync(), (info, theirs) -> Math.max(info.holders().size(), theirs));
  }

  CompletableFuture<Integer> available() {
    return acquired().thenCombine(old.getPermitsAsync(), (acquired, all) -> all - acquired);
  }

  CompletableFuture<Boolean> delete() {
    return holdfast
        .infoAsync(key)
        .thenCompose(
            info ->
                Futures.count(
                    info.holders().stream().map(it -> releaseOurs(it.owner())).collect(toList())))
        .thenCompose(released -> old.deleteAsync());
  }

  private static long millis(Duration lease) {
    return lease == null ? -1 : lease.toMillis();
  }
}
