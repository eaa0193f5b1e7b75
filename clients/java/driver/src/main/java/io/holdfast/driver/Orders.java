package io.holdfast.driver;

import static io.holdfast.driver.Output.fields;
import static io.holdfast.driver.Output.micros;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.Leader;
import io.holdfast.LeaderWatch;
import io.holdfast.LockBusyException;
import io.holdfast.LockLostException;
import io.holdfast.NamedLock;
import io.holdfast.UnavailableException;
import io.holdfast.spi.Transport;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;

/**
 * Carries orders out. Acquires and releases use the blocking and the asynchronous calls in turn.
 */
final class Orders {
  private final Library library;
  private final Output output = new Output();
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final Map<String, Grant> grants = new ConcurrentHashMap<>();

  /** By owner. A nested hold brings its own lease and watchdog, which must be the grant's. */
  private final Map<String, NamedLock> nestedLocks = new ConcurrentHashMap<>();

  private final Map<String, LeaderWatch> watches = new ConcurrentHashMap<>();
  private final AtomicInteger acquires = new AtomicInteger();
  private final AtomicInteger releases = new AtomicInteger();
  private volatile Holdfast client;

  /** Completing it cancels the last cancellable acquire. */
  private CompletableFuture<Void> cancellation = new CompletableFuture<>();

  Orders(Library library) {
    this.library = library;
  }

  /** The future completes once the reply has been written. */
  CompletableFuture<Void> start(JsonObject order) {
    if (isSet(order, "cancellable")) {
      cancellation = new CompletableFuture<>();
    }
    CompletableFuture<Void> cancelled = cancellation;
    return CompletableFuture.runAsync(
        () -> {
          JsonObject reply;
          try {
            reply = obey(order, cancelled);
          } catch (InterruptedException | RuntimeException e) {
            Throwable cause = e instanceof CompletionException ? e.getCause() : e;
            reply = fields("error", kind(cause), "message", String.valueOf(cause.getMessage()));
          }
          reply.add("id", order.get("id"));
          output.write(reply);
        },
        threads);
  }

  private static String kind(Throwable failure) {
    if (failure instanceof InterruptedException || failure instanceof CancellationException) {
      return "cancelled";
    } else if (failure instanceof LockBusyException) {
      return "busy";
    } else if (failure instanceof LockLostException) {
      return "lost";
    }
    return failure instanceof UnavailableException ? "unavailable" : "refused";
  }

  private JsonObject obey(JsonObject order, CompletableFuture<Void> cancelled)
      throws InterruptedException {
    Grant grant = order.has("grant") ? grants.get(text(order, "grant")) : null;
    return switch (text(order, "op")) {
      case "connect" -> nothing(() -> connect(order));
      case "acquire" -> {
        Grant acquired =
            acquire(order, isSet(order, "cancellable") ? cancelled : new CompletableFuture<>());
        JsonObject nested = order.deepCopy();
        nested.keySet().retainAll(List.of("keys", "lease_ms", "watchdog"));
        nestedLocks.put(acquired.owner(), lock(nested));
        yield keep(text(order, "grant"), acquired);
      }
      case "cancel" -> nothing(() -> cancelled.complete(null));
      case "reenter" -> {
        NamedLock lock = nestedLocks.getOrDefault(grant.owner(), client.lock(grant.keys()));
        yield keep(text(order, "as"), grant.reenter(isSet(order, "shared") ? lock.shared() : lock));
      }
      case "renew" -> {
        grant.renew(millis(order, "lease_ms"));
        yield fields("until_us", micros(grant.safeUntilNanos()));
      }
      case "downgrade" -> nothing(grant::downgrade);
      case "release" ->
          nothing(isEven(releases) ? grant::release : () -> grant.releaseAsync().join());
      case "status" -> fields("lost", !grant.isHeld(), "until_us", micros(grant.safeUntilNanos()));
      case "await_loss" -> nothing(() -> grant.lost().join());
      case "export" -> fields("text", grant.export());
      case "resume" -> keep(text(order, "grant"), client.resume(text(order, "text")));
      case "holders" ->
          fields(
              "holders",
              client.info(text(order, "key")).holders().stream()
                  .map(it -> fields("owner", it.owner(), "token", it.token()))
                  .toList());
      case "next_leader" -> {
        Optional<Leader> leader = watches.computeIfAbsent(text(order, "key"), client::watch).next();
        yield fields(
            "token",
            leader.map(Leader::token).orElse(0L),
            "owner",
            leader.map(Leader::owner).orElse(null));
      }
      default -> throw new IllegalArgumentException("unknown order " + order);
    };
  }

  private void connect(JsonObject order) {
    List<String> urls = texts(order, "urls");
    Optional<TlsFiles> tls =
        Optional.ofNullable(order.get("tls_dir")).map(it -> new TlsFiles(it.getAsString()));
    Transport transport;
    if (order.has("service")) {
      transport = library.sentinels(urls, text(order, "service"), tls);
    } else if (isSet(order, "cluster") || urls.size() > 1) {
      transport = library.cluster(urls);
    } else {
      transport = library.server(urls.get(0), tls);
    }
    if (client == null) {
      startUp(transport);
    } else {
      client.close();
    }
    Holdfast.Builder builder =
        Holdfast.builder(transport).timeout(millis(order, "retry_ms")).listener(output);
    client = (order.has("label") ? builder.label(text(order, "label")) : builder).build();
  }

  /**
   * An application's library is running before its first lock. Here a dozen start at once, which
   * would use up a scenario's short timeout. So connect once, to a port of our own that refuses.
   */
  private static void startUp(Transport transport) {
    try (Socket unlistening = new Socket()) {
      InetAddress loopback = InetAddress.getLoopbackAddress();
      unlistening.bind(new InetSocketAddress(loopback, 0));
      transport
          .deployment()
          .servers
          .open(loopback.getHostAddress() + ":" + unlistening.getLocalPort())
          .close();
    } catch (IOException expected) {
      // The attempt has loaded what a connection needs.
    }
  }

  private Grant acquire(JsonObject order, CompletableFuture<Void> cancelled)
      throws InterruptedException {
    NamedLock lock = lock(order);
    Duration wait = millis(order, "wait_ms");
    if (!isEven(acquires)) {
      CompletableFuture<Grant> future = lock.acquireAsync(wait);
      var unused = cancelled.thenRun(() -> future.cancel(true));
      return future.join();
    }
    AtomicReference<Thread> waiter = new AtomicReference<>(Thread.currentThread());
    var unused = cancelled.thenRun(() -> interrupt(waiter));
    try {
      return lock.acquire(wait);
    } finally {
      synchronized (this) {
        waiter.set(null);
      }
    }
  }

  private synchronized void interrupt(AtomicReference<Thread> waiter) {
    Optional.ofNullable(waiter.get()).ifPresent(Thread::interrupt);
  }

  private NamedLock lock(JsonObject order) {
    NamedLock lock = client.lock(texts(order, "keys"));
    for (String option : order.keySet()) {
      lock =
          switch (option) {
            case "lease_ms" -> lock.lease(millis(order, option));
            case "shared" -> isSet(order, option) && !order.has("limit") ? lock.shared() : lock;
            case "limit" ->
                lock.permits(
                    order.get(option).getAsInt(),
                    order.has("weight") ? order.get("weight").getAsInt() : 1);
            case "linger_ms" -> lock.ephemeral(millis(order, option));
            case "min_hold_ms" -> lock.minHold(millis(order, option));
            case "max_hold_ms" -> lock.maxHold(millis(order, option));
            case "watchdog" -> isSet(order, option) ? lock : lock.withoutWatchdog();
            default -> lock;
          };
    }
    return lock;
  }

  private JsonObject keep(String name, Grant grant) {
    grants.put(name, grant);
    return fields(
        "owner",
        grant.owner(),
        "tokens",
        grant.tokens(),
        "until_us",
        micros(grant.safeUntilNanos()));
  }

  private static JsonObject nothing(Runnable call) {
    call.run();
    return new JsonObject();
  }

  private static boolean isEven(AtomicInteger calls) {
    return calls.getAndIncrement() % 2 == 0;
  }

  private static boolean isSet(JsonObject order, String field) {
    return order.has(field) && order.get(field).getAsBoolean();
  }

  private static String text(JsonObject order, String field) {
    return order.get(field).getAsString();
  }

  private static List<String> texts(JsonObject order, String field) {
    return order.getAsJsonArray(field).asList().stream().map(JsonElement::getAsString).toList();
  }

  private static Duration millis(JsonObject order, String field) {
    return Duration.ofMillis(order.get(field).getAsLong());
  }
}
