package io.holdfast.jedis;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toList;

import io.holdfast.internal.Settings;
import io.holdfast.spi.Address;
import io.holdfast.spi.Channel;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.ErrorReply;
import io.holdfast.spi.RedisUrl;
import io.holdfast.spi.Transport;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;
import javax.net.ssl.SSLParameters;
import redis.clients.jedis.Connection;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisClientConfig;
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
 */
public final class JedisTransport implements Transport {
  private interface Opener {
    Connection open(Address address) throws Exception;
  }

  private final Deployment deployment;
  private final Opener servers;
  private final Opener sentinels;

  private JedisTransport(Deployment deployment, Opener servers, Opener sentinels) {
    this.deployment = deployment;
    this.servers = servers;
    this.sentinels = sentinels;
  }

  /**
   * For {@code JedisPooled}, {@code JedisSentineled} and {@code JedisCluster}, and for their
   * successors {@code RedisClient}, {@code RedisSentinelClient} and {@code RedisClusterClient}.
   */
  public static JedisTransport of(UnifiedJedis client) {
    Object provider = Settings.read(client, "provider", Object.class);
    if (provider instanceof PooledConnectionProvider) {
      return of(((PooledConnectionProvider) provider).getPool());
    } else if (provider instanceof ClusterConnectionProvider) {
      Object cache = Settings.read(provider, "cache", Object.class);
      return ofCluster(
          each(cache, "startNodes", HostAndPort.class::cast), config(cache, "clientConfig"));
    } else if (provider instanceof SentineledConnectionProvider) {
      return ofSentinels(
          each(provider, "sentinelListeners", it -> Settings.read(it, "node", HostAndPort.class)),
          config(provider, "sentinelClientConfig"),
          Settings.read(provider, "masterName", String.class),
          config(provider, "masterClientConfig"));
    }
    throw new IllegalArgumentException(
        "locks need a client of one server, one Sentinel group or one cluster");
  }

  /** For {@code JedisPool}, {@code JedisSentinelPool} and {@code ConnectionPool}. */
  public static JedisTransport of(Pool<?> pool) {
    if (pool instanceof JedisSentinelPool) {
      List<Object> listeners = each(pool, "masterListeners", it -> it);
      return ofSentinels(
          listeners.stream().map(JedisTransport::listenedAddress).collect(toList()),
          config(pool, "sentinelClientConfig"),
          Settings.read(listeners.get(0), "masterName", String.class),
          config(pool.getFactory(), "clientConfig"));
    }
    // The pool's factory may connect to anything, such as a Unix socket.
    Address only = new Address("the pool's server", 0);
    Opener opener =
        address -> {
          if (!address.equals(only)) {
            throw new ErrorReply(
                "ERR the server is in a cluster; give the transport a cluster client");
          }
          Object made = pool.getFactory().makeObject().getObject();
          return made instanceof Jedis ? ((Jedis) made).getConnection() : (Connection) made;
        };
    return new JedisTransport(Deployment.server(only), opener, null);
  }

  /** For one server, or for a cluster of which this is a node. */
  public static JedisTransport of(HostAndPort server, JedisClientConfig config) {
    return new JedisTransport(Deployment.server(address(server)), opener(config), null);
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
    return new JedisTransport(Deployment.cluster(addresses(nodes)), opener(config), null);
  }

  /** For the primary that these Sentinels know by the name {@code service}. */
  public static JedisTransport ofSentinels(
      Collection<HostAndPort> sentinels,
      JedisClientConfig sentinelConfig,
      String service,
      JedisClientConfig primaryConfig) {
    Deployment deployment = Deployment.sentinel(addresses(sentinels), service);
    return new JedisTransport(deployment, opener(primaryConfig), opener(sentinelConfig));
  }

  /**
   * For an application that has no client: a {@link RedisUrl} of a server, or of a cluster's node.
   */
  public static JedisTransport ofUrl(String url) {
    RedisUrl parts = new RedisUrl(url);
    // Without this, Jedis before 8 does not check that the certificate is the host's.
    SSLParameters checksHost = new SSLParameters();
    checksHost.setEndpointIdentificationAlgorithm("HTTPS");
    return of(
        new HostAndPort(parts.address().host(), parts.address().port()),
        DefaultJedisClientConfig.builder()
            .ssl(parts.usesTls())
            .sslParameters(checksHost)
            .user(parts.user().orElse(null))
            .password(parts.password().orElse(parts.user().isPresent() ? "" : null))
            .database(parts.database())
            .build());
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

  private static Address address(HostAndPort node) {
    return new Address(node.getHost(), node.getPort());
  }

  private static List<Address> addresses(Collection<HostAndPort> nodes) {
    return nodes.stream().map(JedisTransport::address).collect(toList());
  }

  private static Opener opener(JedisClientConfig config) {
    requireNonNull(config, "config");
    return address -> new Connection(new HostAndPort(address.host(), address.port()), config);
  }

  @Override
  public Deployment deployment() {
    return deployment;
  }

  @Override
  public Channel connect(Address server) throws IOException {
    return open(servers, server);
  }

  @Override
  public Channel connectToSentinel(Address sentinel) throws IOException {
    return open(sentinels, sentinel);
  }

  private static Channel open(Opener opener, Address address) throws IOException {
    try {
      return new JedisChannel(opener.open(address));
    } catch (ErrorReply e) {
      throw e;
    } catch (JedisDataException e) {
      throw new ErrorReply(e.getMessage());
    } catch (Exception e) {
      throw new IOException(e.getMessage(), e);
    }
  }
}
