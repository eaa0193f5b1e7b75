package io.holdfast.tests;

import static io.holdfast.testing.Server.HOST;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import io.holdfast.UnavailableException;
import io.holdfast.testing.Await;
import java.time.Duration;
import java.util.Arrays;
import java.util.function.Consumer;

/**
 * A process may exit right after it gives up, while the server is stopped and lets nobody log in.
 */
class GivingUpTest extends Rig {
  private void assertNoHolderIsLeft(Library library, Consumer<NamedLock> giveUp) throws Exception {
    server.call("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all");
    String url = "redis://app:secret@" + HOST + ":" + server.port();
    try (Holdfast client =
        Holdfast.builder(library.ofUrl(url)).timeout(Duration.ofSeconds(2)).build()) {
      NamedLock lock = client.lock(KEY).lease(Duration.ofHours(1));
      // So that a connection is open, and the acquire is sent.
      lock.acquire().release();
      server.pause();
      giveUp.accept(lock);
    } finally {
      server.resume();
    }
    Await.until("the acquire has run", () -> server.calls("lock.acquire") > 1);
    awaitFree();
  }

  @OnBoth
  void aWaitThatEndsLeavesNoHolder(Library library) throws Exception {
    assertNoHolderIsLeft(
        library,
        lock ->
            assertThatThrownBy(() -> lock.acquire(Duration.ofMillis(100)))
                .isInstanceOf(UnavailableException.class));
  }

  @OnBoth
  void aWaitThatIsInterruptedLeavesNoHolder(Library library) throws Exception {
    assertNoHolderIsLeft(
        library,
        lock -> {
          Task<Grant> waiter = new Task<>(lock::acquire);
          Await.until("it awaits the reply", () -> awaitsReply(waiter.thread));
          waiter.thread.interrupt();
          assertThatThrownBy(waiter.result::join).hasCauseInstanceOf(InterruptedException.class);
        });
  }

  /** Lettuce's caller waits for a future, and Jedis's reads the socket. */
  private static boolean awaitsReply(Thread thread) {
    return thread.getState() == Thread.State.TIMED_WAITING
        || Arrays.stream(thread.getStackTrace()).anyMatch(it -> it.getMethodName().equals("read"));
  }
}
