package io.holdfast;

import static io.holdfast.Replies.list;
import static io.holdfast.Replies.number;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toMap;

import io.holdfast.spi.Connection;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.ErrorReply;
import io.holdfast.spi.Transport;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * Finds the primary that has a key. The libraries' own routing does not fit a lock: it resends
 * unseen, stays with a Sentinel that names a deposed primary, and in Lettuce ignores a cluster's
 * host names.
 */
final class Router {
  private static final int SLOTS = 16384;

  /** How long a search gives each Sentinel or node, so that a silent one cannot use it all. */
  private static final long STEP = Clock.SECOND;

  private static final long SEARCH_INTERVAL = 100 * Clock.MILLISECOND;

  private final Transport transport;
  private final Deployment deployment;
  private final Threads threads;
  final Map<String, Pool> pools = new ConcurrentHashMap<>();

  /** The Sentinels or nodes to ask. Only a search removes any. */
  private final CopyOnWriteArrayList<String> contacts;

  /**
   * Each search starts at the next contact, because the last one may be cut off and out of date.
   */
  private int asked;

  /** One address, or one for each slot of a cluster. Null until the first search has ended. */
  private volatile String[] primaries;

  private CompletableFuture<Void> search = CompletableFuture.completedFuture(null);
  private long nextSearchAt = System.nanoTime();
  private volatile boolean closed;

  Router(Transport transport, Threads threads) {
    this.transport = transport;
    this.deployment = transport.deployment();
    this.threads = threads;
    contacts = new CopyOnWriteArrayList<>(deployment.seeds);
    if (!deployment.isCluster && deployment.service == null) {
      primaries = new String[] {contacts.get(0)};
    }
  }

  /** The key's primary as far as that is known, or "". It never blocks. */
  String lastPrimaryOf(String key) {
    String[] known = primaries;
    return known == null ? "" : known[known.length == 1 ? 0 : Slots.of(key.getBytes(UTF_8))];
  }

  /** If the address that has just failed is still the best that it knows, it searches first. */
  String primaryOf(String key, String failed, long patience)
      throws IOException, InterruptedException {
    boolean mayHaveMoved = failed != null && (deployment.service != null || isCluster());
    if (primaries == null || (mayHaveMoved && failed.equals(lastPrimaryOf(key)))) {
      try {
        // A slow search must not use up a short lease. It goes on, for the next resend.
        long timeout = primaries == null ? patience : patience / 4;
        Threads.await(search(), timeout, "none of " + contacts + " answered");
      } catch (IOException e) {
        // What was known before may still be right.
        if (primaries == null) {
          throw e;
        }
      }
    }
    return lastPrimaryOf(key);
  }

  private boolean isCluster() {
    return primaries != null && primaries.length == SLOTS;
  }

  /** Gives the address in {@code MOVED slot host:port} or {@code ASK ...}, and notes a move. */
  synchronized String redirect(String from, ErrorReply redirection) {
    String[] words = redirection.getMessage().split(" ", 3);
    int colon = words[2].lastIndexOf(':');
    String target = address(from, words[2].substring(0, colon), words[2].substring(colon + 1));
    if (words[0].equals("MOVED")) {
      String[] known = isCluster() ? primaries : allSlotsAt(from);
      known[Integer.parseInt(words[1])] = target;
      primaries = known;
      if (contacts.addIfAbsent(target)) {
        var unused = search();
      }
    }
    return target;
  }

  /** A node that does not know a host means its own. */
  private static String address(String source, Object host, Object port) {
    boolean isUnknown = Objects.toString(host, "").matches("\\??");
    return (isUnknown ? source.substring(0, source.lastIndexOf(':') + 1) : host + ":") + port;
  }

  private static String[] allSlotsAt(String node) {
    return Collections.nCopies(SLOTS, node).toArray(new String[0]);
  }

  Pool pool(String address) {
    Pool pool = pools.computeIfAbsent(address, this::newPool);
    if (closed) {
      throw new IllegalStateException(Session.CLOSED);
    }
    return pool;
  }

  private Pool newPool(String address) {
    boolean isSentinel = deployment.service != null && deployment.seeds.contains(address);
    Deployment.Dialer dialer = isSentinel ? deployment.sentinels : deployment.servers;
    return new Pool(address, dialer, isSentinel, threads);
  }

  void closeIdle() {
    pools.values().forEach(Pool::closeIdle);
  }

  void close() {
    closed = true;
    // In the other order, Lettuce would warn of each connection that is still closing.
    transport.close();
    pools.values().forEach(Pool::close);
  }

  /** Callers share a search, and its result for a moment. */
  private synchronized CompletableFuture<Void> search() {
    if (search.isDone() && Clock.until(nextSearchAt) == 0) {
      nextSearchAt = Clock.in(SEARCH_INTERVAL);
      search = threads.start(this::askEach);
    }
    return search;
  }

  private Void askEach() throws IOException, InterruptedException {
    IOException failure = null;
    for (int left = contacts.size(); left > 0; left--) {
      String contact = contacts.get(Math.floorMod(asked++, contacts.size()));
      try {
        primaries = deployment.service == null ? askNode(contact) : askSentinel(contact);
        return null;
      } catch (IOException e) {
        failure = Replies.moreTelling(failure, e);
      }
    }
    throw failure;
  }

  private String[] askSentinel(String sentinel) throws IOException, InterruptedException {
    List<?> named = ask(sentinel, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", deployment.service);
    if (named == null) {
      throw new IOException("the Sentinel " + sentinel + " knows no primary by that name");
    }
    return new String[] {address(sentinel, named.get(0), named.get(1))};
  }

  private String[] askNode(String node) throws IOException, InterruptedException {
    List<?> ranges = slotRanges(node);
    Map<Object, String> members = members(node, ranges);
    for (String seed : primaries == null ? deployment.seeds : List.<String>of()) {
      if (!seed.equals(node) && !mayBelong(seed, members)) {
        String problem = " are not nodes of one cluster, or CLUSTER SLOTS is not allowed";
        throw new ErrorReply("ERR " + node + " and " + seed + problem);
      }
    }
    // Where it does not tell, the node will redirect.
    String[] found = allSlotsAt(node);
    for (Object range : ranges) {
      String primary = members.get(list(list(range).get(2)).get(2));
      Arrays.fill(found, (int) number(range, 0), (int) number(range, 1) + 1, primary);
    }
    if (!ranges.isEmpty()) {
      contacts.removeIf(it -> !deployment.seeds.contains(it) && !members.containsValue(it));
      contacts.addAllAbsent(members.values());
    }
    return found;
  }

  /** Each is the first slot, the last, the primary and its replicas. None if it will not tell. */
  private List<?> slotRanges(String node) throws IOException, InterruptedException {
    try {
      List<?> ranges = ask(node, "CLUSTER", "SLOTS");
      if (ranges.isEmpty()) {
        throw new ErrorReply("CLUSTERDOWN no slot is served");
      }
      return ranges;
    } catch (ErrorReply e) {
      if (Replies.isTransient(e) || !ErrorReply.codeOf(e).matches("ERR|NOPERM")) {
        throw e;
      }
      return List.of();
    }
  }

  /** Each node's address, by its id. */
  private static Map<Object, String> members(String source, List<?> ranges) {
    return ranges.stream()
        .flatMap(range -> list(range).stream().skip(2).<List<?>>map(Replies::list))
        .collect(toMap(it -> it.get(2), it -> address(source, it.get(0), it.get(1)), (a, b) -> a));
  }

  /** A seed can have another name in the cluster, and can be down. */
  private boolean mayBelong(String seed, Map<Object, String> members) throws InterruptedException {
    try {
      return members.containsValue(seed)
          || !Collections.disjoint(members.keySet(), members(seed, slotRanges(seed)).keySet());
    } catch (IOException down) {
      return !members.isEmpty();
    }
  }

  private List<?> ask(String contact, String... command) throws IOException, InterruptedException {
    Pool pool = pool(contact);
    Connection connection = pool.take(Pool.Use.RENEWAL, STEP);
    try {
      return list(connection.call(List.of(command), STEP));
    } finally {
      pool.put(connection);
    }
  }
}
