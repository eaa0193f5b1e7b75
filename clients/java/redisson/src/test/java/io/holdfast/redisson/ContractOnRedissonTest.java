package io.holdfast.redisson;

import static io.holdfast.testing.Await.until;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.testing.Server;
import java.util.List;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

class ContractOnRedissonTest extends RLockContract {
  @Override
  Client connect(Server server) {
    Config config = new Config().setLockWatchdogTimeout(WATCHDOG.toMillis()).setNettyThreads(2);
    config.useSingleServer().setAddress(server.url()).setConnectionMinimumIdleSize(1);
    RedissonClient redisson = Redisson.create(config);
    return new Client(
        redisson::getLock,
        redisson::getFencedLock,
        redisson::getReadWriteLock,
        () -> redisson.shutdown(0, 10, SECONDS));
  }

  @Override
  boolean hasWaiter(Server server, String name) {
    return !server.call("PUBSUB", "CHANNELS", "*{" + name + "}").equals(List.of());
  }

  @Override
  void awaitAsleep(Thread waiter) {
    until("it sleeps between tries", () -> waiter.getState() == Thread.State.TIMED_WAITING);
  }
}
