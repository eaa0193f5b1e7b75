package io.holdfast.benchmark;

import io.holdfast.benchmark.Worker.Report;
import io.holdfast.benchmark.Worker.Tally;
import java.time.Duration;
import java.util.List;

/**
 * One contender's round. CPU and socket reads are the primary's, for each pair. Fairness is Jain's
 * index of the threads' grants.
 */
record Outcome(
    double perSecond,
    double cpuMicros,
    double reads,
    double fairness,
    double worstWaitMillis,
    double compilingPercent) {

  static Outcome of(List<Report> reports, Duration time, double cpuSeconds, long reads) {
    List<Tally> threads = reports.stream().flatMap(it -> it.threads().stream()).toList();
    double pairs = threads.stream().mapToLong(Tally::pairs).sum();
    double grants = threads.stream().mapToLong(Tally::inTime).sum();
    double squares = threads.stream().mapToLong(it -> it.inTime() * it.inTime()).sum();
    return new Outcome(
        grants * 1000 / time.toMillis(),
        cpuSeconds * 1e6 / pairs,
        (double) reads / pairs,
        grants * grants / (threads.size() * squares),
        threads.stream().mapToLong(Tally::worstWaitNanos).max().orElseThrow() / 1e6,
        reports.stream().mapToLong(Report::compilingMillis).sum() * 100.0 / time.toMillis());
  }
}
