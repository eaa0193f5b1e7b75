package io.holdfast.boot;

import io.holdfast.internal.PlainTransport;
import io.holdfast.internal.Settings;
import io.holdfast.internal.Tls;
import io.holdfast.redisson.RedissonFacade;
import io.holdfast.redisson.RedissonTransport;
import io.holdfast.spi.RedisUrl;
import io.holdfast.spi.Transport;
import java.util.List;
import java.util.Objects;
import org.redisson.api.RedissonClient;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.boot.ssl.SslOptions;
import org.springframework.util.ClassUtils;

/**
 * Makes a transport from a source, which is a connection factory or a library's client. Boot has
 * already put every way of giving settings into those. Any library may be missing.
 */
final class Transports {
  static final String REDISSON_FACTORY =
      "org.redisson.spring.data.connection.RedissonConnectionFactory";

  private static final String SPRING = "org.springframework.data.redis.connection.";
  private static final String REDISSON = "org.redisson.api.RedissonClient";
  private static final String LETTUCE = "io.lettuce.core.AbstractRedisClient";
  private static final String JEDIS = "redis.clients.jedis.UnifiedJedis";
  private static final String JEDIS_POOL = "redis.clients.jedis.util.Pool";

  /** The one that is preferred comes first. */
  private static final List<String> SOURCES =
      List.of(SPRING + "RedisConnectionFactory", REDISSON, LETTUCE, JEDIS, JEDIS_POOL);

  private Transports() {}

  static boolean is(Object object, String type) {
    ClassLoader loader = object.getClass().getClassLoader();
    return ClassUtils.isPresent(type, loader)
        && ClassUtils.resolveClassName(type, loader).isInstance(object);
  }

  static boolean isSource(Object object) {
    return SOURCES.stream().anyMatch(type -> is(object, type));
  }

  static Object mainSource(ListableBeanFactory beans) {
    return SOURCES.stream()
        .filter(type -> ClassUtils.isPresent(type, null))
        .map(type -> beans.getBeanProvider(ClassUtils.resolveClassName(type, null)).getIfUnique())
        .filter(Objects::nonNull)
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalStateException(
                    "Holdfast found no Redis settings, or several and none that is @Primary:"
                        + " set holdfast.url"));
  }

  /** The same object for all the sources that share a Redisson client. */
  static Object originOf(Object source) {
    Object client =
        is(source, REDISSON_FACTORY) ? Settings.read(source, "redisson", Object.class) : source;
    return is(client, REDISSON) ? RedissonFacade.unwrap((RedissonClient) client) : client;
  }

  static Transport of(Object origin) {
    if (is(origin, REDISSON)) {
      return RedissonTransport.of((RedissonClient) origin);
    } else if (is(origin, LETTUCE)) {
      return OnLettuce.ofClient(origin);
    } else if (is(origin, JEDIS) || is(origin, JEDIS_POOL)) {
      return OnJedis.ofClient(origin);
    } else if (extendsClass(origin, SPRING + "lettuce.LettuceConnectionFactory")) {
      return OnLettuce.ofFactory(origin);
    } else if (extendsClass(origin, SPRING + "jedis.JedisConnectionFactory")) {
      return OnJedis.ofFactory(origin);
    }
    throw new IllegalArgumentException("it is not Lettuce's, Jedis's or Redisson's");
  }

  /** By name alone, since Spring Data has a factory even for a library that is missing. */
  static boolean extendsClass(Object object, String name) {
    Class<?> type = object.getClass();
    while (type != null && !type.getName().equals(name)) {
      type = type.getSuperclass();
    }
    return type != null;
  }

  static Transport ofUrl(HoldfastProperties properties, ObjectProvider<SslBundles> bundles) {
    RedisUrl url;
    try {
      url = new RedisUrl(properties.url());
      url.addLogin(properties.username(), properties.password());
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("holdfast.url: " + e.getMessage(), e);
    }
    String name = properties.sslBundle();
    if (name == null) {
      return PlainTransport.of(url, Tls::byDefault);
    } else if (!url.usesTls()) {
      throw new IllegalArgumentException("holdfast.ssl-bundle needs a rediss:// URL");
    }
    SslBundles known = bundles.getObject();
    // It fails now if there is none. Each connection asks again, since a bundle can be reloaded.
    known.getBundle(name);
    return PlainTransport.of(url, host -> tls(known.getBundle(name), host));
  }

  private static Tls tls(SslBundle bundle, String host) {
    SslOptions options = bundle.getOptions();
    return new Tls(
        bundle.createSslContext(), host, options.getCiphers(), options.getEnabledProtocols());
  }
}
