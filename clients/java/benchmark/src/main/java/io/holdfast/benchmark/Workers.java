package io.holdfast.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import io.holdfast.benchmark.Worker.Order;
import io.holdfast.benchmark.Worker.Tally;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The client processes. Every contender runs in the same ones. */
final class Workers implements AutoCloseable {
  private final Gson json = new Gson();
  private final Path shared = Files.createTempFile("holdfast-benchmark", null);
  private final List<Process> processes = new ArrayList<>();

  Workers() throws IOException {
    ProcessBuilder worker =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xms512m",
                "-Xmx512m",
                "-XX:+UseSerialGC",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp",
                System.getProperty("java.class.path"),
                Worker.class.getName(),
                shared.toString())
            .redirectError(ProcessBuilder.Redirect.INHERIT);
    while (processes.size() < Load.PROCESSES) {
      processes.add(worker.start());
    }
  }

  /** Carries the order out in as many processes as its load has, and returns their tallies. */
  List<Tally> run(Order order) throws IOException {
    List<Process> chosen = processes.subList(0, order.load().processes());
    for (Process process : chosen) {
      process.outputWriter(UTF_8).append(json.toJson(order)).append('\n').flush();
    }
    List<Tally> tallies = new ArrayList<>();
    for (Process process : chosen) {
      String reply = process.inputReader(UTF_8).readLine();
      if (reply == null) {
        throw new IOException("a worker failed under " + order);
      }
      tallies.addAll(List.of(json.fromJson(reply, Tally[].class)));
    }
    return tallies;
  }

  @Override
  public void close() throws IOException {
    processes.forEach(Process::destroyForcibly);
    Files.delete(shared);
  }
}
