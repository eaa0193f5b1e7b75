package io.holdfast.benchmark;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;

/** All the rounds of one load on one deployment. A ratio is taken within a round. */
final class Table {
  private final String title;
  private final Load load;
  private final Map<Contender, List<Outcome>> rounds = new EnumMap<>(Contender.class);

  Table(Deployment deployment, Load load) {
    this.title = load.title() + ", " + deployment.title();
    this.load = load;
  }

  void add(Contender contender, Outcome outcome) {
    rounds.computeIfAbsent(contender, unused -> new ArrayList<>()).add(outcome);
  }

  void print() {
    System.out.printf(
        "%n%s%n%n| | Pairs/s | Server CPU, us | Reads | Fairness | Worst wait, ms | JIT, %%"
            + " | Pairs/s over %s | CPU over the same |%n|---|--:|--:|--:|--:|--:|--:|--:|--:|%n",
        title, baseline().title);
    rounds.forEach(this::printRow);
  }

  private Contender baseline() {
    return load.oneKey() ? Contender.REDISSON_FAIR : Contender.REDISSON;
  }

  private void printRow(Contender contender, List<Outcome> outcomes) {
    double[] rate = ratios(outcomes, Outcome::perSecond);
    double[] cpu = ratios(outcomes, Outcome::cpuMicros);
    boolean rateMissed = contender.isHoldfast() && median(rate) < (load.oneKey() ? 3 : 1.2);
    boolean cpuMissed = contender.isHoldfast() && !load.oneKey() && median(cpu) > 1.0 / 3;
    System.out.printf(
        Locale.ROOT,
        "| %s | %,.0f | %.1f | %.1f | %.3f | %,.0f | %.0f | %s | %s |%n",
        contender.title,
        median(sorted(outcomes, Outcome::perSecond)),
        median(sorted(outcomes, Outcome::cpuMicros)),
        median(sorted(outcomes, Outcome::reads)),
        median(sorted(outcomes, Outcome::fairness)),
        sorted(outcomes, Outcome::worstWaitMillis)[outcomes.size() - 1],
        median(sorted(outcomes, Outcome::compilingPercent)),
        describe(rate, rateMissed),
        describe(cpu, cpuMissed));
  }

  private double[] ratios(List<Outcome> outcomes, ToDoubleFunction<Outcome> figure) {
    List<Outcome> base = rounds.get(baseline());
    return IntStream.range(0, outcomes.size())
        .mapToDouble(i -> figure.applyAsDouble(outcomes.get(i)) / figure.applyAsDouble(base.get(i)))
        .sorted()
        .toArray();
  }

  private static double[] sorted(List<Outcome> outcomes, ToDoubleFunction<Outcome> figure) {
    return outcomes.stream().mapToDouble(figure).sorted().toArray();
  }

  private static double median(double[] sorted) {
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  private static String describe(double[] sorted, boolean missed) {
    return String.format(
        Locale.ROOT,
        "%.2f (%.2f-%.2f)%s",
        median(sorted),
        sorted[0],
        sorted[sorted.length - 1],
        missed ? " missed" : "");
  }
}
