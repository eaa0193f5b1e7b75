package io.holdfast.benchmark;

import com.sun.management.ThreadMXBean;
import io.holdfast.FencedLock;
import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import io.lettuce.core.RedisClient;
import io.lettuce.core.api.sync.RedisCommands;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.ArrayOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.ToDoubleFunction;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.commands.ProtocolCommand;

/** Times an uncontended acquire and release, beside the same two commands on the bare library. */
public final class Overhead {
  private static final int WARM_UP_ROUNDS = Integer.getInteger("warmUp", 25);
  private static final int ROUNDS = Integer.getInteger("rounds", 41);
  private static final int PAIRS = 200;
  private static final Duration WAIT = Duration.ofSeconds(10);
  private static final String OWNER = "host:1:" + UUID.randomUUID();
  private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

  private interface Pair {
    void run() throws InterruptedException;
  }

  /** Sends a command whose key is the first argument. */
  private interface Bare {
    Object send(Name name, String... arguments);
  }

  // Both libraries want the array itself, and Lettuce has deprecated the name() of every enum.
  @SuppressWarnings({"ImmutableEnumChecker", "deprecation"})
  private enum Name implements ProtocolKeyword, ProtocolCommand {
    ACQUIRE,
    RELEASE;

    private final byte[] bytes = ("LOCK." + name()).getBytes(StandardCharsets.UTF_8);

    @Override
    public byte[] getBytes() {
      return bytes;
    }

    @Override
    public byte[] getRaw() {
      return bytes;
    }
  }

  /** For one pair. The bytes are those that the calling thread allocates. */
  private record Cost(double micros, double bytes) {}

  private Overhead() {}

  public static void main(String[] arguments) throws InterruptedException {
    try (Testbed testbed = new Testbed()) {
      Server server = testbed.server();
      System.out.println(
          "| Library | Calls | µs a pair | Times the bare library | Bytes allocated |");
      System.out.println("|---|---|--:|--:|--:|");
      try (Jedis jedis = new Jedis(Server.HOST, server.port());
          Holdfast holdfast = Holdfast.create(JedisTransport.ofUrl(server.url()))) {
        compare("Jedis", jedis::sendCommand, holdfast);
      }
      try (RedisClient lettuce = RedisClient.create(server.url());
          Holdfast holdfast = Holdfast.create(LettuceTransport.of(lettuce))) {
        RedisCommands<String, String> commands = lettuce.connect().sync();
        Bare bare =
            (name, words) ->
                commands.dispatch(
                    name,
                    new ArrayOutput<>(StringCodec.UTF8),
                    new CommandArgs<>(StringCodec.UTF8).addValues(words));
        compare("Lettuce", bare, holdfast);
      }
    }
  }

  @SuppressWarnings("LockNotBeforeTry")
  private static void compare(String library, Bare bare, Holdfast holdfast)
      throws InterruptedException {
    NamedLock lock = holdfast.lock("k");
    FencedLock threadLock = lock.asLock();
    Map<String, Pair> pairs = new LinkedHashMap<>();
    pairs.put("bare", () -> barePair(bare));
    pairs.put("`acquire`, `release`", () -> lock.acquire(WAIT).release());
    pairs.put(
        "`lock`, `unlock`",
        () -> {
          threadLock.lock();
          threadLock.unlock();
        });
    pairs.put("asynchronous", () -> lock.acquireAsync(WAIT).join().releaseAsync().join());

    // Short rounds in turn, so that a change in the machine's speed hits all alike.
    Map<String, List<Cost>> costs = new LinkedHashMap<>();
    for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
      for (Map.Entry<String, Pair> pair : pairs.entrySet()) {
        Cost cost = measure(pair.getValue());
        if (round >= 0) {
          costs.computeIfAbsent(pair.getKey(), calls -> new ArrayList<>()).add(cost);
        }
      }
    }
    double base = median(costs.get("bare"), Cost::micros);
    costs.forEach(
        (calls, rounds) -> {
          double micros = median(rounds, Cost::micros);
          System.out.printf(
              "| %s | %s | %.1f | %.2f | %,.0f |%n",
              library, calls, micros, micros / base, median(rounds, Cost::bytes));
        });
  }

  private static void barePair(Bare bare) {
    List<?> grant =
        (List<?>) bare.send(Name.ACQUIRE, "k", OWNER, "60000", "HOLDS", "1", "WAIT", "10000");
    bare.send(Name.RELEASE, "k", OWNER, "HOLDS", "0", "TOKEN", grant.get(0).toString());
  }

  private static Cost measure(Pair pair) throws InterruptedException {
    long bytes = THREADS.getCurrentThreadAllocatedBytes();
    long start = System.nanoTime();
    for (int count = 0; count < PAIRS; count++) {
      pair.run();
    }
    double micros = (System.nanoTime() - start) / 1000.0;
    return new Cost(
        micros / PAIRS, (THREADS.getCurrentThreadAllocatedBytes() - bytes) / (double) PAIRS);
  }

  private static double median(List<Cost> rounds, ToDoubleFunction<Cost> figure) {
    return rounds.stream().mapToDouble(figure).sorted().toArray()[rounds.size() / 2];
  }
}
