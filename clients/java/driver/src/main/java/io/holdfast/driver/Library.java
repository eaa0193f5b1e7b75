package io.holdfast.driver;

import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.spi.Transport;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.util.JedisURIHelper;

/** Makes a transport as an application would. */
enum Library {
  LETTUCE {
    @Override
    Transport server(String url, Optional<TlsFiles> tls) {
      return tls.isEmpty() ? LettuceTransport.ofUrl(url) : of(RedisURI.create(url), tls);
    }

    @Override
    Transport cluster(List<String> urls) {
      return LettuceTransport.of(
          RedisClusterClient.create(urls.stream().map(RedisURI::create).toList()));
    }

    @Override
    Transport sentinels(List<String> urls, String service, Optional<TlsFiles> tls) {
      RedisURI primary = RedisURI.create(urls.get(0));
      RedisURI.Builder uri = RedisURI.builder().withSentinelMasterId(service);
      for (HostAndPort node : nodes(urls)) {
        RedisURI.Builder sentinel = RedisURI.Builder.redis(node.getHost(), node.getPort());
        uri.withSentinel(sentinel.withAuthentication(primary).build());
      }
      uri.withAuthentication(primary).withDatabase(primary.getDatabase()).withSsl(tls.isPresent());
      return of(uri.build(), tls);
    }

    private Transport of(RedisURI uri, Optional<TlsFiles> tls) {
      RedisClient client = RedisClient.create(uri);
      tls.map(files -> ClientOptions.builder().sslOptions(files.forLettuce()).build())
          .ifPresent(client::setOptions);
      return LettuceTransport.of(client);
    }
  },

  JEDIS {
    @Override
    Transport server(String url, Optional<TlsFiles> tls) {
      return tls.isEmpty()
          ? JedisTransport.ofUrl(url)
          : JedisTransport.of(nodes(List.of(url)).get(0), login(url, tls));
    }

    @Override
    Transport cluster(List<String> urls) {
      return JedisTransport.ofCluster(nodes(urls), login(urls.get(0), Optional.empty()));
    }

    @Override
    Transport sentinels(List<String> urls, String service, Optional<TlsFiles> tls) {
      return JedisTransport.ofSentinels(
          nodes(urls), user(urls.get(0), tls).build(), service, login(urls.get(0), tls));
    }

    private JedisClientConfig login(String url, Optional<TlsFiles> tls) {
      return user(url, tls).database(JedisURIHelper.getDBIndex(URI.create(url))).build();
    }

    private DefaultJedisClientConfig.Builder user(String url, Optional<TlsFiles> tls) {
      URI uri = URI.create(url);
      DefaultJedisClientConfig.Builder config = DefaultJedisClientConfig.builder();
      config.user(JedisURIHelper.getUser(uri)).password(JedisURIHelper.getPassword(uri));
      tls.ifPresent(files -> config.ssl(true).sslSocketFactory(files.forJedis()));
      return config;
    }
  };

  abstract Transport server(String url, Optional<TlsFiles> tls);

  abstract Transport cluster(List<String> urls);

  abstract Transport sentinels(List<String> urls, String service, Optional<TlsFiles> tls);

  private static List<HostAndPort> nodes(List<String> urls) {
    return urls.stream().map(url -> JedisURIHelper.getHostAndPort(URI.create(url))).toList();
  }
}
