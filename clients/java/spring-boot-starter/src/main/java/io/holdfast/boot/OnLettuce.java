package io.holdfast.boot;

import io.holdfast.internal.Settings;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.spi.Transport;
import io.lettuce.core.AbstractRedisClient;
import org.springframework.data.redis.connection.RedisStaticMasterReplicaConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** It is loaded only where there is Lettuce. */
final class OnLettuce {
  private OnLettuce() {}

  static Transport ofClient(Object client) {
    return LettuceTransport.of((AbstractRedisClient) client);
  }

  static Transport ofFactory(Object source) {
    if (Settings.read(source, "configuration", Object.class)
        instanceof RedisStaticMasterReplicaConfiguration) {
      throw new IllegalArgumentException(
          "locks cannot follow a static list of a primary and replicas");
    }
    LettuceConnectionFactory factory = (LettuceConnectionFactory) source;
    // One without an early start has no client yet.
    factory.start();
    return ofClient(factory.getRequiredNativeClient());
  }
}
