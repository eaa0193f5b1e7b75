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
  LETTUCE("Holdfast"),
  JEDIS("Holdfast on Jedis"),
  REDISSON("Redisson"),
  REDISSON_FAIR("Redisson's fair lock");

  /** With the UUID, an owner has 60 bytes. */
  private static final String LABEL = "orders-7d9c5b6f4-x2k8:1";

  final String title;

  Contender(String title) {
    this.title = title;
  }

  /** Opens a client, which lasts as long as the process. It gives the lock for a key. */
  Function<String, RLock> connect(String url) {
    return switch (this) {
      case LETTUCE -> holdfast(LettuceTransport.of(RedisClient.create(url)))::getLock;
      case JEDIS -> holdfast(JedisTransport.of(new JedisPooled(url)))::getLock;
      case REDISSON -> redisson(url)::getLock;
      case REDISSON_FAIR -> redisson(url)::getFairLock;
    };
  }

  private static RedissonClient redisson(String url) {
    Config config = new Config();
    config.useSingleServer().setAddress(url);
    return Redisson.create(config);
  }

  private static HoldfastRedisson holdfast(Transport transport) {
    return new HoldfastRedisson(Holdfast.builder(transport).label(LABEL).build());
  }
}
