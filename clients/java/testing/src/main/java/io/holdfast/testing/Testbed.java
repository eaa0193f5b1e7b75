package io.holdfast.testing;

import com.google.gson.JsonObject;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;

/** Starts real servers on loopback. Closing it stops them, and fails if the module panicked. */
public final class Testbed implements AutoCloseable {
  private final Orders orders = new Orders();
  private final Deque<Integer> started = new ConcurrentLinkedDeque<>();

  public Server server() {
    return server("");
  }

  /** The config is lines of redis.conf, which may set the module's {@code lock.*} settings. */
  public Server server(String config) {
    return new Server(orders, start("server", "config", config).get("port").getAsInt());
  }

  /** A primary, its replicas and three Sentinels. */
  public Group sentinel(int replicas) {
    return new Group(orders, start("sentinel", "replicas", replicas));
  }

  /** The number of replicas is for each primary. */
  public Group cluster(int primaries, int replicas) {
    return new Group(orders, start("cluster", "primaries", primaries, "replicas", replicas));
  }

  public Proxy proxy(Server upstream) {
    return new Proxy(orders, start("proxy", "upstream", upstream.port()));
  }

  /** A port that nothing else in the tests will be given. */
  public int freePort() {
    return start("port").get("port").getAsInt();
  }

  private JsonObject start(String op, Object... namesAndValues) {
    JsonObject reply = orders.give(op, namesAndValues);
    started.push(reply.get("id").getAsInt());
    return reply;
  }

  @Override
  public void close() {
    try {
      started.forEach(id -> orders.give("stop", "id", id));
    } finally {
      orders.end();
    }
  }
}
