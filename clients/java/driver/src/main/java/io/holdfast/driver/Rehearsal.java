package io.holdfast.driver;

import com.google.gson.JsonParser;
import io.holdfast.testing.Testbed;

/**
 * Loads the classes that a driver needs, for the JVM to archive. Every scenario starts a driver,
 * and without the archive most of the suite's time would go on that.
 */
public final class Rehearsal {
  private static final String SCRIPT =
      """
      {op: connect, urls: ["URL"], retry_ms: 30000}
      {op: acquire, grant: g, keys: [k], wait_ms: 30000, lease_ms: 60000}
      {op: acquire, grant: busy, keys: [k], wait_ms: 1}
      {op: renew, grant: g, lease_ms: 60000}
      {op: acquire, grant: e, keys: [e], wait_ms: 30000, linger_ms: 600, max_hold_ms: 400}
      {op: await_loss, grant: e}
      {op: release, grant: e}
      {op: holders, key: k}
      {op: release, grant: g}
      """;

  private Rehearsal() {}

  public static void main(String[] arguments) {
    try (Testbed testbed = new Testbed()) {
      String script = SCRIPT.replace("URL", testbed.server().url());
      for (Library library : Library.values()) {
        Orders orders = new Orders(library);
        script
            .lines()
            .forEach(line -> orders.start(JsonParser.parseString(line).getAsJsonObject()).join());
      }
    }
    System.exit(0);
  }
}
