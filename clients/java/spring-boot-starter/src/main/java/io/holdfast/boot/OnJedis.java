package io.holdfast.boot;

import io.holdfast.internal.Settings;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.spi.Transport;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Set;
import org.springframework.data.redis.connection.RedisConfiguration.SentinelConfiguration;
import org.springframework.data.redis.connection.RedisNode;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.util.ReflectionUtils;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.Pool;

/** It is loaded only where there is Jedis. */
final class OnJedis {
  private OnJedis() {}

  static Transport ofClient(Object client) {
    return client instanceof UnifiedJedis unified
        ? JedisTransport.of(unified)
        : JedisTransport.of((Pool<?>) client);
  }

  /** It reads the settings and takes no connection, so the server may be down at the start. */
  static Transport ofFactory(Object source) {
    JedisConnectionFactory factory = (JedisConnectionFactory) source;
    JedisClientConfig config = Settings.read(factory, "clientConfig", JedisClientConfig.class);
    if (factory.isRedisClusterAware()) {
      return JedisTransport.ofCluster(
          nodes(factory.getClusterConfiguration().getClusterNodes()), config);
    } else if (factory.isRedisSentinelAware()) {
      RedisSentinelConfiguration group = factory.getSentinelConfiguration();
      return JedisTransport.ofSentinels(
          nodes(group.getSentinels()),
          sentinelConfig(factory),
          group.getMaster().getName(),
          config);
    }
    return JedisTransport.of(new HostAndPort(factory.getHostName(), factory.getPort()), config);
  }

  private static JedisClientConfig sentinelConfig(JedisConnectionFactory factory) {
    Method create =
        ReflectionUtils.findMethod(
            JedisConnectionFactory.class,
            "createSentinelClientConfig",
            SentinelConfiguration.class);
    if (create == null) {
      throw new IllegalArgumentException("this Spring Data hides its Sentinel settings");
    }
    ReflectionUtils.makeAccessible(create);
    return (JedisClientConfig)
        ReflectionUtils.invokeMethod(create, factory, factory.getSentinelConfiguration());
  }

  private static List<HostAndPort> nodes(Set<RedisNode> nodes) {
    return nodes.stream().map(node -> new HostAndPort(node.getHost(), node.getPort())).toList();
  }
}
