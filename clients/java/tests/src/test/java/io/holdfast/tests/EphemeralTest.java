package io.holdfast.tests;

import static io.holdfast.testing.Server.HOST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.HoldfastException;
import io.holdfast.NamedLock;
import io.holdfast.UnavailableException;
import io.holdfast.spi.Transport;
import io.holdfast.testing.Await;
import io.holdfast.testing.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** What becomes of an ephemeral lock's own connection when things go wrong. */
class EphemeralTest extends Rig {
  /** With no linger, closing the wrong connection ends the grant at once. */
  private Grant holdTwoKeys(Transport transport) throws InterruptedException {
    Holdfast client = closing(Holdfast.builder(transport).timeout(Duration.ofSeconds(2)).build());
    NamedLock lock = client.lock(KEY, "other").lease(LONG).withoutWatchdog();
    return lock.ephemeral(Duration.ZERO).acquire(LONG);
  }

  private static void awaitRenewal(Grant grant) {
    Await.until(
        "it is renewed",
        () -> {
          grant.check();
          return grant.renewAsync(LONG).handle((none, failure) -> failure == null).join();
        });
  }

  @OnBoth
  void noConnectionClosesUntilEveryKeyHasLeftIt(Library library) throws Exception {
    Grant grant = holdTwoKeys(library.transport(server.port()));
    server.call("CLIENT", "PAUSE", LONG.toMillis(), "WRITE");
    assertThatThrownBy(() -> grant.renew(LONG)).isInstanceOf(UnavailableException.class);
    server.call("CLIENT", "UNPAUSE");
    awaitRenewal(grant);
    awaitRenewal(grant);
    Await.until("only its newest is open", () -> bindingConnections() == 1);
    assertThat(server.call("DBSIZE")).isEqualTo(2L);
  }

  private long bindingConnections() {
    String clients = (String) server.call("CLIENT", "LIST");
    return clients.lines().filter(it -> it.contains("cmd=lock.")).count();
  }

  @Test
  void onLettuceAConnectionThatWasOnlySlowIsUsedAgain() throws Exception {
    server.call("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all");
    String url = "redis://app:secret@" + HOST + ":" + server.port();
    Grant grant = holdTwoKeys(Library.LETTUCE.ofUrl(url));
    // No other connection can log in.
    server.call("ACL", "SETUSER", "app", "resetpass");
    server.call("CLIENT", "PAUSE", LONG.toMillis(), "WRITE");
    assertThatThrownBy(() -> grant.renew(LONG)).isInstanceOf(HoldfastException.class);
    server.call("CLIENT", "UNPAUSE");
    awaitRenewal(grant);
  }

  /** Two threads on one Jedis connection could each get the other's reply. */
  @Test
  void aWaiterWhoseGrantCameTooLateSharesItsConnectionWithNobody() throws Exception {
    Proxy proxy = testbed.proxy(server);
    Holdfast client = client(Library.JEDIS.transport(proxy.port()));
    server.call("LOCK.ACQUIRE", KEY, "first", LONG.toMillis());
    CompletableFuture<Grant> waiter =
        client.lock(KEY).lease(Duration.ofMillis(50)).ephemeral(LONG).acquireAsync(LONG);
    awaitWaiters(1);
    proxy.stall();
    server.call("LOCK.RELEASE", KEY, "first");
    server.call("LOCK.ACQUIRE", KEY, "next", LONG.toMillis(), "WAIT", 30_000);
    long asked = server.calls("lock.acquire");
    proxy.heal();
    Await.until("it is in a second slice", () -> server.calls("lock.acquire") > asked + 1);

    assertThat(client.lock("other").tryAcquire()).isPresent();
    awaitWaiters(1);
    assertThat(clientId("other", "holders")).isNotEqualTo(clientId(KEY, "waiters"));
    waiter.cancel(true);
  }

  private Object clientId(String key, String list) {
    List<?> info = (List<?>) server.call("LOCK.INFO", key);
    List<?> first = (List<?>) ((List<?>) info.get(info.indexOf(list) + 1)).get(0);
    return first.get(first.indexOf("client-id") + 1);
  }
}
