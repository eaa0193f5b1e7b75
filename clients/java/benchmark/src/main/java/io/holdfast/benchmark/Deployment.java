package io.holdfast.benchmark;

import io.holdfast.benchmark.Worker.Order;
import io.holdfast.benchmark.Worker.Report;
import io.holdfast.testing.Await;
import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** A primary for Holdfast and one for Redisson: both alone, or both with a replica to wait for. */
record Deployment(Nodes holdfast, Nodes redisson) {
  /** Long enough for every worker to have read its order. */
  private static final Duration LEAD = Duration.ofMillis(20);

  record Nodes(Server primary, Server replica) {
    static Nodes pair(Testbed testbed) {
      Server primary = testbed.server();
      return new Nodes(primary, testbed.server("replicaof 127.0.0.1 " + primary.port()));
    }

    double cpuSeconds() {
      return Double.parseDouble(field("cpu", "used_cpu_sys"))
          + Double.parseDouble(field("cpu", "used_cpu_user"));
    }

    String field(String section, String name) {
      String info = (String) primary.call("INFO", section);
      return info.replaceFirst("(?s).*\n" + name + ":(\\S*).*", "$1");
    }

    long reads() {
      return primary.info("total_reads_processed");
    }
  }

  static Deployment alone(Testbed testbed) {
    return new Deployment(new Nodes(testbed.server(), null), new Nodes(testbed.server(), null));
  }

  static Deployment replicated(Testbed testbed) {
    return new Deployment(Nodes.pair(testbed), Nodes.pair(testbed));
  }

  boolean isReplicated() {
    return holdfast.replica != null;
  }

  String title() {
    return isReplicated() ? "a replica waited for" : "one server";
  }

  void awaitReplicas() {
    if (isReplicated()) {
      Server primary = holdfast.primary;
      Await.until(
          "the replica has joined",
          () -> primary.info("lock_members") == 2 && primary.info("lock_group_settled") == 1);
      Await.until(
          "the replica is up", () -> redisson.field("replication", "slave0").contains("online"));
    }
  }

  /** Fails unless Redisson waited for a replica exactly where Holdfast had to. */
  void checkWaiting() {
    long waits = redisson.primary.calls("wait");
    long scripts = redisson.primary.calls("evalsha") + redisson.primary.calls("eval");
    if ((waits > scripts / 2) != isReplicated()) {
      throw new IllegalStateException(
          "Redisson sent " + waits + " WAITs for " + scripts + " scripts");
    }
  }

  Outcome measure(Workers workers, Contender contender, Load load, Duration time)
      throws IOException {
    Nodes nodes = contender.isHoldfast() ? holdfast : redisson;
    String replica = isReplicated() ? nodes.replica.url() : null;
    long reads = nodes.reads();
    double cpu = nodes.cpuSeconds();
    long start = System.nanoTime() + LEAD.toNanos();
    List<Report> reports =
        workers.run(
            new Order(
                contender, nodes.primary.url(), replica, load, start, start + time.toNanos()));
    return Outcome.of(reports, time, nodes.cpuSeconds() - cpu, nodes.reads() - reads);
  }
}
