package io.holdfast.boot;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.HoldfastException;
import io.holdfast.boot.HoldfastProperties.Take;
import java.util.Map;

/** What both versions of Boot report. */
record HealthCheck(String status, Map<String, String> details) {
  /**
   * It takes a lock, since only that shows every cause of a refusal, such as an evicting server.
   */
  static HealthCheck of(Clients clients) {
    if (clients.properties.take() == Take.OLD) {
      // A rollback must work while the server for the new locks does not.
      return new HealthCheck("UNKNOWN", Map.of("take", "old"));
    } else if (clients.all.isEmpty()) {
      return new HealthCheck("UNKNOWN", Map.of("locks", "not in use"));
    }
    try {
      clients.all.forEach(client -> probe(client, clients.properties.healthKey()));
      return new HealthCheck("UP", Map.of());
    } catch (HoldfastException e) {
      return new HealthCheck("DOWN", Map.of("error", e.getMessage()));
    }
  }

  private static void probe(Holdfast client, String key) {
    client.lock(key).shared().tryAcquire().ifPresent(Grant::release);
  }
}
