package io.holdfast.benchmark;

import io.holdfast.testing.Testbed;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/** Measures Holdfast's RLock beside Redisson's, and prints a table for each load. */
public final class Benchmark {
  private static final int ROUNDS = Integer.getInteger("rounds", 5);
  private static final Duration ROUND = Duration.ofMillis(Long.getLong("round-ms", 800));

  /** For each lock, on one server. A sixth as much follows with a replica. */
  private static final Duration WARM_UP = Duration.ofMillis(Long.getLong("warm-up-ms", 36_000));

  private static final List<Contender> LOCKS =
      List.of(Contender.REDISSON, Contender.REDISSON_FAIR, Contender.LETTUCE, Contender.JEDIS);
  private static final List<Load> LOADS =
      List.of(Load.uncontended(0), Load.uncontended(1), Load.contended(0), Load.contended(1));

  private final Random order = new Random(1);
  private final Workers workers;

  private Benchmark(Workers workers) {
    this.workers = workers;
  }

  public static void main(String[] arguments) throws IOException {
    try (Testbed testbed = new Testbed();
        Workers workers = new Workers()) {
      Deployment alone = Deployment.alone(testbed);
      Deployment replicated = Deployment.replicated(testbed);
      System.out.printf(
          "Redis %s, Java %s, %d cores. The median of %d rounds of %d ms, and the range.%n",
          alone.holdfast().field("server", "redis_version"),
          Runtime.version(),
          Runtime.getRuntime().availableProcessors(),
          ROUNDS,
          ROUND.toMillis());
      Benchmark benchmark = new Benchmark(workers);
      benchmark.run(alone, WARM_UP);
      benchmark.run(replicated, WARM_UP.dividedBy(6));
    }
  }

  private void run(Deployment deployment, Duration warmUp) throws IOException {
    deployment.awaitReplicas();
    warmUp(deployment, warmUp);
    for (Load load : LOADS) {
      List<Contender> contenders = new ArrayList<>(LOCKS);
      if (!load.oneKey() && !deployment.isReplicated()) {
        contenders.add(Contender.PINGS);
      }
      Table table = new Table(deployment, load);
      for (int round = 0; round < ROUNDS; round++) {
        Collections.shuffle(contenders, order);
        for (Contender contender : contenders) {
          table.add(contender, deployment.measure(workers, contender, load, ROUND));
        }
      }
      table.print();
    }
    deployment.checkWaiting();
  }

  /** The locks take turns, since code that they share is compiled again when another comes. */
  private void warmUp(Deployment deployment, Duration time) throws IOException {
    // Keys of their own let a slow lock make enough calls to be compiled.
    Load spread = new Load(Load.PROCESSES, 2, false, 0);
    Load contended = Load.contended(0);
    List<Load> loads = List.of(spread, contended, spread, contended, Load.uncontended(0));
    for (Load load : loads) {
      for (Contender contender : LOCKS) {
        deployment.measure(workers, contender, load, time.dividedBy(loads.size()));
      }
    }
  }
}
