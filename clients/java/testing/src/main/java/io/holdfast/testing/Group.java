package io.holdfast.testing;

import com.google.gson.JsonObject;
import java.util.List;

/** A Sentinel group or a cluster. */
public final class Group {
  private final Orders orders;
  private final JsonObject started;

  Group(Orders orders, JsonObject started) {
    this.orders = orders;
    this.started = started;
  }

  public List<Server> nodes() {
    return servers("ports");
  }

  public List<Server> sentinels() {
    return servers("sentinels");
  }

  /** The name by which the Sentinels know the primary. */
  public String service() {
    return started.get("service").getAsString();
  }

  /** The primary that serves the key. */
  public Server primary(String key) {
    JsonObject reply = orders.give("primary", "id", started.get("id"), "key", key);
    return new Server(orders, reply.get("port").getAsInt());
  }

  /** Swaps that primary with a replica, and loses nothing. */
  public void failOver(String key) {
    orders.give("fail_over", "id", started.get("id"), "key", key);
  }

  private List<Server> servers(String field) {
    return started.getAsJsonArray(field).asList().stream()
        .map(port -> new Server(orders, port.getAsInt()))
        .toList();
  }
}
