package io.holdfast.tests;

import static org.assertj.core.api.Assertions.assertThat;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.Transport;
import io.holdfast.testing.Await;
import io.holdfast.testing.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CrowdTest extends Rig {
  private static final int CROWD = 1000;

  /** Only the lock guards it. */
  private volatile int served;

  private final AtomicInteger connections = new AtomicInteger();

  private Holdfast countedClient(Library library) {
    return client(counted(library.transport(server.port())));
  }

  private Transport counted(Transport real) {
    return new Transport() {
      @Override
      public Deployment deployment() {
        Deployment.Dialer counting =
            address -> {
              connections.incrementAndGet();
              return real.deployment().servers.open(address);
            };
        return new Deployment(real.deployment().seeds, false, counting);
      }

      @Override
      public void close() {
        real.close();
      }
    };
  }

  @OnBoth
  @SuppressWarnings({"NonAtomicVolatileUpdate", "LockNotBeforeTry"})
  void aThousandVirtualThreadsThatWaitForOneKeyShareAFewConnections(Library library) {
    Lock lock = countedClient(library).lock(KEY).asLock();
    CountDownLatch arrived = new CountDownLatch(CROWD);
    lock.lock();
    List<Task<Void>> crowd =
        IntStream.range(0, CROWD)
            .mapToObj(
                n ->
                    new Task<Void>(
                        ThreadKind.VIRTUAL,
                        () -> {
                          arrived.countDown();
                          lock.lock();
                          served++;
                          lock.unlock();
                          return null;
                        }))
            .toList();
    Await.until("all have come", () -> arrived.getCount() == 0);
    awaitWaiters(8);
    lock.unlock();
    crowd.forEach(task -> task.result.join());
    assertThat(served).isEqualTo(CROWD);
    assertThat(connections.get()).isLessThan(50);
  }

  @OnBoth
  void aThousandThreadsThatTakeFreeKeysAtOnceReuseConnections(Library library) {
    Holdfast client = countedClient(library);
    CountDownLatch start = new CountDownLatch(1);
    List<Task<Void>> crowd =
        IntStream.range(0, CROWD)
            .mapToObj(
                n ->
                    new Task<Void>(
                        ThreadKind.VIRTUAL,
                        () -> {
                          start.await();
                          client.lock("k" + n).acquire(LONG).release();
                          return null;
                        }))
            .toList();
    start.countDown();
    crowd.forEach(task -> task.result.join());
    assertThat(connections.get()).isLessThan(CROWD / 4);
  }

  @OnBoth
  void resendsPileNoConnectionsOnAServerThatIsSilent(Library library) {
    Proxy proxy = testbed.proxy(server);
    proxy.stall();
    Transport transport = counted(library.transport(proxy.port()));
    Holdfast client = closing(Holdfast.builder(transport).timeout(Duration.ofMillis(50)).build());
    long start = System.nanoTime();
    int callers = 16;
    for (int round = 0; round < 10; round++) {
      Stream.generate(() -> client.infoAsync(KEY).exceptionally(unavailable -> null))
          .limit(callers)
          .toList()
          .forEach(CompletableFuture::join);
    }
    long seconds = Duration.ofNanos(System.nanoTime() - start).toSeconds();
    assertThat((long) connections.get()).isBetween(1L, 4 * (seconds + 1));
    proxy.heal();
    Await.until(
        "it works again",
        () -> client.infoAsync(KEY).handle((info, failure) -> info != null).join());
  }

  @Test
  void waitsForManyKeysAllReachTheServer() {
    Holdfast client = client(Library.JEDIS);
    List<String> keys = IntStream.range(0, 50).mapToObj(n -> "k" + n).toList();
    Grant all = client.lock(keys).tryAcquire().orElseThrow();
    List<CompletableFuture<Grant>> waits =
        keys.stream().map(key -> client.lock(key).acquireAsync(LONG)).toList();
    Await.until("all wait", () -> server.info("blocked_clients") == keys.size());
    all.release();
    waits.forEach(wait -> wait.join().release());
  }
}
