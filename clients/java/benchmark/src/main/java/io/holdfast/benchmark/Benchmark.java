package io.holdfast.benchmark;

import io.holdfast.benchmark.Worker.Order;
import io.holdfast.benchmark.Worker.Tally;
import io.holdfast.testing.Testbed;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Measures Holdfast's RLock beside Redisson's, and prints a row of the docs for each. */
public final class Benchmark {
  private static final int ROUNDS = Integer.getInteger("rounds", 5);
  private static final Duration ROUND = Duration.ofSeconds(1);

  /** For each lock. */
  private static final Duration WARM_UP = Duration.ofMillis(Long.getLong("warm-up-ms", 36_000));

  /** Long enough for every worker to have read its order. */
  private static final Duration LEAD = Duration.ofMillis(20);

  private record Round(double perSecond, double longestWaitMillis) {}

  private final Workers workers;
  private final String url;

  private Benchmark(Workers workers, String url) {
    this.workers = workers;
    this.url = url;
  }

  public static void main(String[] arguments) throws IOException {
    try (Testbed testbed = new Testbed();
        Workers workers = new Workers()) {
      new Benchmark(workers, testbed.server().url()).run();
    }
  }

  private void run() throws IOException {
    warmUp();
    Map<Contender, List<Round>> alone = compare(Load.ALONE);
    Map<Contender, List<Round>> noHold = compare(Load.contended(0));
    Map<Contender, List<Round>> held = compare(Load.contended(1));
    for (Contender lock : Contender.values()) {
      System.out.printf(
          Locale.ROOT,
          "| Java: %s | %,.0f | %,.0f | %,.0f | %,.0f |%n",
          lock.title,
          medianRate(alone.get(lock)),
          medianRate(noHold.get(lock)),
          medianRate(held.get(lock)),
          held.get(lock).stream().mapToDouble(Round::longestWaitMillis).max().orElseThrow());
    }
  }

  /** The locks take turns, since code that they share is compiled again when another comes. */
  private void warmUp() throws IOException {
    // Keys of their own let a slow lock make enough calls to be compiled.
    Load spread = new Load(Load.PROCESSES, 2, false, 0);
    Load contended = Load.contended(0);
    List<Load> loads = List.of(spread, contended, spread, contended, Load.ALONE);
    for (Load load : loads) {
      for (Contender lock : Contender.values()) {
        measure(lock, load, WARM_UP.dividedBy(loads.size()));
      }
    }
  }

  private Map<Contender, List<Round>> compare(Load load) throws IOException {
    List<Contender> locks = new ArrayList<>(List.of(Contender.values()));
    Map<Contender, List<Round>> rounds = new EnumMap<>(Contender.class);
    for (int round = 0; round < ROUNDS; round++) {
      Collections.shuffle(locks);
      for (Contender lock : locks) {
        rounds.computeIfAbsent(lock, unused -> new ArrayList<>()).add(measure(lock, load, ROUND));
      }
    }
    return rounds;
  }

  private Round measure(Contender lock, Load load, Duration time) throws IOException {
    long start = System.nanoTime() + LEAD.toNanos();
    List<Tally> threads = workers.run(new Order(lock, url, load, start, start + time.toNanos()));
    return new Round(
        threads.stream().mapToLong(Tally::grants).sum() * 1000.0 / time.toMillis(),
        threads.stream().mapToLong(Tally::longestWaitNanos).max().orElseThrow() / 1e6);
  }

  private static double medianRate(List<Round> rounds) {
    return rounds.stream().mapToDouble(Round::perSecond).sorted().toArray()[rounds.size() / 2];
  }
}
