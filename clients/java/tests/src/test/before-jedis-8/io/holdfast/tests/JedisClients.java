package io.holdfast.tests;

import java.util.Set;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisCluster;
import redis.clients.jedis.JedisPooled;
import redis.clients.jedis.JedisSentineled;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.providers.ConnectionProvider;

/** Jedis's clients, in the classes that version 8 replaces. */
final class JedisClients {
  private JedisClients() {}

  static UnifiedJedis of(ConnectionProvider provider) {
    return new UnifiedJedis(provider);
  }

  static UnifiedJedis ofServer(HostAndPort server, JedisClientConfig config) {
    return new JedisPooled(server, config);
  }

  static UnifiedJedis ofSentinels(
      String service,
      JedisClientConfig config,
      Set<HostAndPort> sentinels,
      JedisClientConfig sentinelConfig) {
    return new JedisSentineled(service, config, sentinels, sentinelConfig);
  }

  static UnifiedJedis ofCluster(HostAndPort seed, JedisClientConfig config) {
    return new JedisCluster(Set.of(seed), config);
  }
}
