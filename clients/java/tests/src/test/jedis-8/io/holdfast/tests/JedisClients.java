package io.holdfast.tests;

import java.util.Set;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.RedisSentinelClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.providers.ConnectionProvider;

/** Jedis's clients, as version 8 makes them. */
final class JedisClients {
  private JedisClients() {}

  static UnifiedJedis of(ConnectionProvider provider) {
    return RedisClient.builder().connectionProvider(provider).build();
  }

  static UnifiedJedis ofServer(HostAndPort server, JedisClientConfig config) {
    return RedisClient.builder().hostAndPort(server).clientConfig(config).build();
  }

  static UnifiedJedis ofSentinels(
      String service,
      JedisClientConfig config,
      Set<HostAndPort> sentinels,
      JedisClientConfig sentinelConfig) {
    return RedisSentinelClient.builder()
        .masterName(service)
        .clientConfig(config)
        .sentinels(sentinels)
        .sentinelClientConfig(sentinelConfig)
        .build();
  }

  static UnifiedJedis ofCluster(HostAndPort seed, JedisClientConfig config) {
    return RedisClusterClient.builder().nodes(Set.of(seed)).clientConfig(config).build();
  }
}
