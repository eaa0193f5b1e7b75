package io.holdfast.tests;

import io.holdfast.Holdfast;
import io.holdfast.spi.Transport;
import io.holdfast.testing.Await;
import io.holdfast.testing.Server;
import io.holdfast.testing.Testbed;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.provider.Arguments;

/** Gives each test a server of its own, and closes what the test has opened. */
abstract class Rig {
  static final String KEY = "lock:k";

  /** Longer than any test takes. */
  static final Duration LONG = Duration.ofMinutes(2);

  private final Deque<AutoCloseable> opened = new ArrayDeque<>();
  Testbed testbed;
  Server server;

  @BeforeEach
  void startServer() {
    testbed = closing(new Testbed());
    server = testbed.server();
  }

  @AfterEach
  void closeAll() throws Exception {
    for (AutoCloseable resource : opened) {
      resource.close();
    }
  }

  <T extends AutoCloseable> T closing(T resource) {
    opened.push(resource);
    return resource;
  }

  Holdfast client(Library library) {
    return client(library.transport(server.port()));
  }

  /** Its timeout is long, so that a busy machine fails no test. */
  Holdfast client(Transport transport) {
    return closing(Holdfast.builder(transport).timeout(Duration.ofSeconds(30)).build());
  }

  /** The arguments of a test that runs on each library and each kind of thread. */
  static Stream<Arguments> librariesAndThreads() {
    return Stream.of(Library.values())
        .flatMap(it -> Stream.of(ThreadKind.values()).map(kind -> Arguments.of(it, kind)));
  }

  /** A field of LOCK.INFO. */
  Object field(String name) {
    List<?> info = (List<?>) server.call("LOCK.INFO", KEY);
    return info.get(info.indexOf(name) + 1);
  }

  void awaitWaiters(long count) {
    Await.until(count + " wait at the server", () -> field("waiter-count").equals(count));
  }

  void awaitFree() {
    Await.until("the lock is free", () -> !server.exists(KEY));
  }

  /** A call on a thread of its own. */
  static final class Task<T> {
    final CompletableFuture<T> result = new CompletableFuture<>();
    final Thread thread;

    Task(Callable<T> call) {
      this(ThreadKind.PLATFORM, call);
    }

    Task(ThreadKind kind, Callable<T> call) {
      thread =
          kind.factory()
              .newThread(
                  () -> {
                    try {
                      result.complete(call.call());
                    } catch (Exception | AssertionError e) {
                      result.completeExceptionally(e);
                    }
                  });
      thread.start();
    }
  }

  static <T> T onAnotherThread(Callable<T> call) {
    return new Task<>(call).result.join();
  }
}
