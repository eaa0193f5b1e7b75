package io.holdfast.tests;

import static org.assertj.core.api.Assertions.assertThat;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.spi.Address;
import io.holdfast.spi.Channel;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.Transport;
import io.holdfast.testing.Await;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.stream.IntStream;

class CrowdTest extends Rig {
  private static final int CROWD = 1000;

  /** Only the lock guards it. */
  private volatile int served;

  private final AtomicInteger connections = new AtomicInteger();

  /** A client whose new connections are counted. */
  private Holdfast countedClient(Library library) {
    Transport real = library.transport(server.port());
    return client(
        new Transport() {
          @Override
          public Deployment deployment() {
            return real.deployment();
          }

          @Override
          public Channel connect(Address server) throws IOException {
            connections.incrementAndGet();
            return real.connect(server);
          }

          @Override
          public Channel connectToSentinel(Address sentinel) throws IOException {
            return real.connectToSentinel(sentinel);
          }

          @Override
          public void close() {
            real.close();
          }
        });
  }

  @OnAllThreads
  @SuppressWarnings({"NonAtomicVolatileUpdate", "LockNotBeforeTry"})
  void aThousandThreadsThatWaitForOneKeyShareAFewConnections(Library library, ThreadKind kind) {
    Lock lock = countedClient(library).lock(KEY).asLock();
    CountDownLatch arrived = new CountDownLatch(CROWD);
    lock.lock();
    List<Task<Void>> crowd =
        IntStream.range(0, CROWD)
            .mapToObj(
                n ->
                    new Task<Void>(
                        kind,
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
  void waitsForManyKeysAllReachTheServer(Library library) {
    Holdfast client = client(library);
    List<String> keys = IntStream.range(0, 50).mapToObj(n -> "k" + n).toList();
    Grant all = client.lock(keys).tryAcquire().orElseThrow();
    List<CompletableFuture<Grant>> waits =
        keys.stream().map(key -> client.lock(key).acquireAsync(LONG)).toList();
    Await.until("all wait", () -> server.info("blocked_clients") == keys.size());
    all.release();
    waits.forEach(wait -> wait.join().release());
  }
}
