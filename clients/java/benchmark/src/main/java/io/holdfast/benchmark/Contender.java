package io.holdfast.benchmark;

import io.holdfast.Holdfast;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.redisson.HoldfastRedisson;
import io.holdfast.spi.Transport;
import io.lettuce.core.RedisClient;
import java.util.function.Function;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import redis.clients.jedis.JedisPooled;

/** The locks that are measured. Each is an RLock on a client with its default settings. */
enum Contender {
  REDISSON("Redisson's lock"),
  REDISSON_FAIR("Redisson's fair lock"),
  LETTUCE("Holdfast on Lettuce"),
  JEDIS("Holdfast on Jedis"),
  /** No lock, but the least that any client could ask of the server: two round trips. */
  PINGS("Two PINGs");

  /** With the UUID, an owner has 60 bytes. */
  private static final String LABEL = "orders-7d9c5b6f4-x2k8:1";

  final String title;

  Contender(String title) {
    this.title = title;
  }

  record Mutex(Runnable lock, Runnable unlock) {}

  boolean isHoldfast() {
    return this == LETTUCE || this == JEDIS;
  }

  /** Opens a client, which lasts as long as the process. It gives the mutex for a key. */
  Function<String, Mutex> connect(String primary, String replica) {
    Function<String, RLock> locks;
    switch (this) {
      case REDISSON -> locks = redisson(primary, replica)::getLock;
      case REDISSON_FAIR -> locks = redisson(primary, replica)::getFairLock;
      case LETTUCE -> locks = holdfast(LettuceTransport.of(RedisClient.create(primary)))::getLock;
      case JEDIS -> locks = holdfast(JedisTransport.of(new JedisPooled(primary)))::getLock;
      default -> {
        JedisPooled jedis = new JedisPooled(primary);
        return key -> new Mutex(jedis::ping, jedis::ping);
      }
    }
    return locks.andThen(lock -> new Mutex(lock::lock, lock::unlock));
  }

  private static RedissonClient redisson(String primary, String replica) {
    Config config = new Config();
    if (replica == null) {
      config.useSingleServer().setAddress(primary);
    } else {
      config.useMasterSlaveServers().setMasterAddress(primary).addSlaveAddress(replica);
    }
    return Redisson.create(config);
  }

  private static HoldfastRedisson holdfast(Transport transport) {
    return new HoldfastRedisson(Holdfast.builder(transport).label(LABEL).build());
  }
}
