package io.holdfast.tests;

import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.spi.Transport;
import io.holdfast.testing.Server;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.resource.ClientResources;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;

/** A Redis library that carries locks. */
enum Library {
  LETTUCE {
    @Override
    Transport transport(int port) {
      return LettuceTransport.of(LETTUCE_CLIENT, RedisURI.create(Server.HOST, port));
    }

    @Override
    Transport ofUrl(String url) {
      return LettuceTransport.ofUrl(url);
    }
  },

  JEDIS {
    @Override
    Transport transport(int port) {
      return JedisTransport.of(
          new HostAndPort(Server.HOST, port), DefaultJedisClientConfig.builder().build());
    }

    @Override
    Transport ofUrl(String url) {
      return JedisTransport.ofUrl(url);
    }
  };

  /** All the tests share them. */
  static final ClientResources EVENT_LOOPS = ClientResources.create();

  private static final RedisClient LETTUCE_CLIENT = RedisClient.create(EVENT_LOOPS);

  abstract Transport transport(int port);

  abstract Transport ofUrl(String url);
}
