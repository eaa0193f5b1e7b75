package io.holdfast.jedis;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toList;

import io.holdfast.internal.PlainTransport;
import io.holdfast.internal.Settings;
import io.holdfast.internal.Tls;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.ErrorReply;
import io.holdfast.spi.RedisUrl;
import io.holdfast.spi.Transport;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.PooledObjectFactory;
import redis.clients.jedis.Connection;
import redis.clients.jedis.ConnectionPool;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisFactory;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisSentinelPool;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.providers.ClusterConnectionProvider;
import redis.clients.jedis.providers.PooledConnectionProvider;
import redis.clients.jedis.providers.SentineledConnectionProvider;
import redis.clients.jedis.util.Pool;

/**
 * Carries locks on Jedis. It opens connections of its own, with the application's addresses,
 * credentials, database and TLS. It takes none from the application's pool, so a wait cannot starve
 * that, and its commands pass neither Jedis's retries nor its cache.
 *
 * <p>A subclass of a pool or a provider is refused if it overrides how connections are handed out:
 * the lock's connections would skip its checks.
 */
public final class JedisTransport implements Transport {
  private interface Opener {
    Connection open(String address) throws Exception;
  }

  /** Stands for the address of a pool's factory, which may connect to anything. */
  private static final String POOLS_SERVER = "the pool's server";

  private final Deployment deployment;

  private JedisTransport(Deployment deployment) {
    this.deployment = deployment;
  }

  /**
   * For {@code JedisPooled}, {@code JedisSentineled} and {@code JedisCluster}, and for their
   * successors {@code RedisClient}, {@code RedisSentinelClient} and {@code RedisClusterClient}.
   */
  public static JedisTransport of(UnifiedJedis client) {
    Object provider = Settings.read(requireNonNull(client, "the client"), "provider", Object.class);
    if (provider instanceof PooledConnectionProvider) {
      Settings.refuseOverrides(provider, "getConnection.*", PooledConnectionProvider.class);
      return of(((PooledConnectionProvider) provider).getPool());
    } else if (provider instanceof ClusterConnectionProvider) {
      Settings.refuseOverrides(provider, "get.*Connection.*", ClusterConnectionProvider.class);
      Object cache = Settings.read(provider, "cache", Object.class);
      return ofCluster(
          each(cache, "startNodes", HostAndPort.class::cast), config(cache, "clientConfig"));
    } else if (provider instanceof SentineledConnectionProvider) {
      Settings.refuseOverrides(provider, "getConnection.*", SentineledConnectionProvider.class);
      return ofSentinels(
          each(provider, "sentinelListeners", it -> Settings.read(it, "node", HostAndPort.class)),
          config(provider, "sentinelClientConfig"),
          Settings.read(provider, "masterName", String.class),
          config(provider, "masterClientConfig"));
    }
    throw new IllegalArgumentException(
        "locks need a client of one server, one Sentinel group or one cluster, with Jedis's own"
            + " connection provider; otherwise give the transport a pool, or addresses");
  }

  /** For {@code JedisPool}, {@code JedisSentinelPool} and {@code ConnectionPool}. */
  public static JedisTransport of(Pool<?> pool) {
    Settings.refuseOverrides(
        requireNonNull(pool, "the pool"),
        "getResource|borrowObject",
        JedisPool.class,
        JedisSentinelPool.class,
        ConnectionPool.class,
        Pool.class);
    PooledObjectFactory<?> factory = pool.getFactory();
    // A factory of the application's own may check more, so it must make the connections.
    if (pool instanceof JedisSentinelPool && factory.getClass() == JedisFactory.class) {
      List<Object> listeners = each(pool, "masterListeners", it -> it);
      return ofSentinels(
          listeners.stream().map(JedisTransport::listenedAddress).collect(toList()),
          config(pool, "sentinelClientConfig"),
          Settings.read(listeners.get(0), "masterName", String.class),
          config(factory, "clientConfig"));
    }
    return new JedisTransport(
        new Deployment(List.of(POOLS_SERVER), false, dialer(address -> make(factory, address))));
  }

  private static <T> Connection make(PooledObjectFactory<T> factory, String address)
      throws Exception {
    if (!address.equals(POOLS_SERVER)) {
      throw new JedisDataException(
          "ERR the server is in a cluster; give the transport a cluster client");
    }
    PooledObject<T> made = factory.makeObject();
    try {
      factory.activateObject(made);
    } catch (Exception e) {
      factory.destroyObject(made);
      throw e;
    }
    Object object = made.getObject();
    return object instanceof Jedis ? ((Jedis) object).getConnection() : (Connection) object;
  }

  /** For one server, or for a cluster of which this is a node. */
  public static JedisTransport of(HostAndPort server, JedisClientConfig config) {
    return new JedisTransport(
        new Deployment(
            addresses(List.of(requireNonNull(server, "the server"))), false, dialer(config)));
  }

  /**
   * For what Spring Data's {@code getNativeConnection()} gives: a {@link UnifiedJedis}, or a {@link
   * Jedis} that is borrowed from a pool. The connection can be closed afterwards.
   */
  public static JedisTransport ofNative(Object client) {
    if (client instanceof UnifiedJedis) {
      return of((UnifiedJedis) client);
    }
    Pool<?> pool = client instanceof Jedis ? Settings.read(client, "dataSource", Pool.class) : null;
    if (pool == null) {
      throw new IllegalArgumentException(
          "expected a UnifiedJedis, or a Jedis from a pool; otherwise use of(address, config)");
    }
    return of(pool);
  }

  /** For a cluster of which at least one of these nodes is up. */
  public static JedisTransport ofCluster(Collection<HostAndPort> nodes, JedisClientConfig config) {
    return new JedisTransport(new Deployment(addresses(nodes), true, dialer(config)));
  }

  /** For the primary that these Sentinels know by the name {@code service}. */
  public static JedisTransport ofSentinels(
      Collection<HostAndPort> sentinels,
      JedisClientConfig sentinelConfig,
      String service,
      JedisClientConfig primaryConfig) {
    return new JedisTransport(
        new Deployment(
            addresses(sentinels), dialer(sentinelConfig), service, dialer(primaryConfig)));
  }

  /**
   * For an application that has no client: the {@linkplain RedisUrl URL} of a server, a cluster's
   * node or Sentinels. A Unix socket needs Java 16.
   */
  public static JedisTransport ofUrl(String url) {
    return new JedisTransport(PlainTransport.of(new RedisUrl(url), Tls::byDefault).deployment());
  }

  private static HostAndPort listenedAddress(Object listener) {
    return new HostAndPort(
        Settings.read(listener, "host", String.class),
        Settings.read(listener, "port", Integer.class));
  }

  private static JedisClientConfig config(Object holder, String field) {
    return Settings.read(holder, field, JedisClientConfig.class);
  }

  private static <T> List<T> each(Object holder, String field, Function<Object, T> convert) {
    Collection<?> items = Settings.read(holder, field, Collection.class);
    return items.stream().map(convert).collect(toList());
  }

  private static List<String> addresses(Collection<HostAndPort> nodes) {
    return requireNonNull(nodes, "the addresses").stream()
        .map(node -> node.getHost() + ":" + node.getPort())
        .collect(toList());
  }

  private static Deployment.Dialer dialer(JedisClientConfig config) {
    requireNonNull(config, "the config");
    return dialer(address -> new Connection(HostAndPort.from(address), config));
  }

  private static Deployment.Dialer dialer(Opener opener) {
    return address -> {
      try {
        return new JedisConnection(opener.open(address));
      } catch (JedisDataException e) {
        throw new ErrorReply(e.getMessage());
      } catch (Exception e) {
        throw new IOException(e);
      }
    };
  }

  @Override
  public Deployment deployment() {
    return deployment;
  }
}
