package io.holdfast.driver;

import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.spi.RedisUrl;
import io.holdfast.spi.Transport;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import java.util.List;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;

/** Makes a transport as an application would. */
enum Library {
  LETTUCE {
    @Override
    Transport server(String url) {
      return LettuceTransport.ofUrl(url);
    }

    @Override
    Transport cluster(List<String> urls) {
      return LettuceTransport.of(
          RedisClusterClient.create(urls.stream().map(RedisURI::create).toList()));
    }

    @Override
    Transport sentinels(List<String> urls, String service) {
      RedisURI.Builder uri = RedisURI.builder().withSentinelMasterId(service);
      urls.forEach(url -> uri.withSentinel(RedisURI.create(url)));
      return LettuceTransport.of(RedisClient.create(uri.build()));
    }
  },

  JEDIS {
    @Override
    Transport server(String url) {
      return JedisTransport.ofUrl(url);
    }

    @Override
    Transport cluster(List<String> urls) {
      return JedisTransport.ofCluster(nodes(urls), DefaultJedisClientConfig.builder().build());
    }

    @Override
    Transport sentinels(List<String> urls, String service) {
      JedisClientConfig config = DefaultJedisClientConfig.builder().build();
      return JedisTransport.ofSentinels(nodes(urls), config, service, config);
    }

    private List<HostAndPort> nodes(List<String> urls) {
      return urls.stream()
          .map(url -> new RedisUrl(url).address())
          .map(address -> new HostAndPort(address.host(), address.port()))
          .toList();
    }
  };

  abstract Transport server(String url);

  abstract Transport cluster(List<String> urls);

  abstract Transport sentinels(List<String> urls, String service);
}
