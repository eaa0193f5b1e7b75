package io.holdfast.redisson;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.Holdfast;
import io.holdfast.testing.Server;
import java.time.Duration;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** Which locks an instance of an application takes. The first is Redisson itself. */
enum Deploy {
  OLD,
  BOTH,
  NEW;

  record Instance(RedissonClient client, Holdfast holdfast) implements AutoCloseable {
    @Override
    public void close() {
      holdfast.close();
      client.shutdown(0, 10, SECONDS);
    }
  }

  static Config config(Duration watchdog) {
    return new Config().setLockWatchdogTimeout(watchdog.toMillis()).setNettyThreads(2);
  }

  Instance start(Server server, Duration watchdog) {
    Config config = config(watchdog);
    config.useSingleServer().setAddress(server.url()).setConnectionMinimumIdleSize(1);
    return start(config);
  }

  Instance start(Config config) {
    RedissonClient real = Redisson.create(config);
    Holdfast holdfast = Holdfast.create(RedissonTransport.of(real));
    return new Instance(of(real, holdfast), holdfast);
  }

  RedissonClient of(RedissonClient real, Holdfast holdfast) {
    RedissonFacade facade = new RedissonFacade(real, holdfast);
    return this == OLD ? real : this == BOTH ? facade.takingBoth() : facade.takingNew();
  }
}
