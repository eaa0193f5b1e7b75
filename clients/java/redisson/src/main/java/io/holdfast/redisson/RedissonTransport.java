package io.holdfast.redisson;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.holdfast.internal.PlainConnection;
import io.holdfast.internal.PlainTransport;
import io.holdfast.internal.Settings;
import io.holdfast.spi.Connection;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.ErrorReply;
import io.holdfast.spi.Transport;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletionException;
import org.redisson.Redisson;
import org.redisson.api.NodeType;
import org.redisson.api.RedissonClient;
import org.redisson.client.RedisClientConfig;
import org.redisson.config.Config;
import org.redisson.config.Credentials;
import org.redisson.config.MasterSlaveServersConfig;
import org.redisson.config.SentinelServersConfig;
import org.redisson.connection.ServiceManager;
import org.redisson.misc.RedisURI;

/**
 * Carries locks with a Redisson client's addresses, credentials, database, TLS and NAT mapper. The
 * sockets are its own: Redisson's reconnect unseen, reword errors, and close with the client.
 */
public final class RedissonTransport {
  private static final long LOGIN_TIMEOUT = SECONDS.toNanos(10);

  private final ServiceManager services;
  private final Config config;

  /** By address. */
  private final Map<String, RedisURI> seeds = new LinkedHashMap<>();

  private final RedisURI first;

  /** What Redisson itself connects with, wherever in its Config each setting was given. */
  private final RedisClientConfig settings;

  private RedissonTransport(Redisson redisson) {
    services = redisson.getServiceManager();
    config = services.getCfg();
    for (String text : addresses()) {
      RedisURI uri = new RedisURI(text);
      seeds.put(uri.isUDS() ? uri.getHost() : uri.getHost() + ":" + uri.getPort(), uri);
    }
    first = seeds.values().iterator().next();
    var connections = redisson.getCommandExecutor().getConnectionManager();
    settings = connections.createClient(NodeType.MASTER, first, null).getConfig();
  }

  /** For a client of one server, a fixed primary, Sentinels or a cluster. It may be a facade. */
  public static Transport of(RedissonClient client) {
    return new PlainTransport(new RedissonTransport(RedissonFacade.unwrap(client)).deployment());
  }

  private List<String> addresses() {
    if (config.isSentinelConfig()) {
      return config.useSentinelServers().getSentinelAddresses();
    } else if (config.isClusterConfig()) {
      return config.useClusterServers().getNodeAddresses();
    } else if (config.isSingleConfig()) {
      return List.of(config.useSingleServer().getAddress());
    }
    var fixed = Settings.read(config, "masterSlaveServersConfig", MasterSlaveServersConfig.class);
    if (fixed == null) {
      throw new IllegalArgumentException(
          "in Redisson's replicated mode, the locks need a URL of their own");
    }
    return List.of(fixed.getMasterAddress());
  }

  private Deployment deployment() {
    List<String> addresses = List.copyOf(seeds.keySet());
    Deployment.Dialer servers = address -> open(address, false);
    if (config.isSentinelConfig()) {
      String service = config.useSentinelServers().getMasterName();
      return new Deployment(addresses, address -> open(address, true), service, servers);
    }
    return new Deployment(addresses, config.isClusterConfig(), servers);
  }

  private Connection open(String address, boolean isSentinel) throws IOException {
    RedisURI node = first.isUDS() ? first : reachable(address);
    Connection connection =
        node.isUDS()
            ? PlainConnection.open(node.getHost())
            : PlainConnection.open(
                node.getHost(),
                node.getPort(),
                first.isSsl() ? RedissonTls.of(settings, certifiedHost(node)) : null);
    try {
      if (!isSentinel || asksForPassword(connection)) {
        logIn(connection, node, isSentinel, seeds.get(address));
      }
      if (!isSentinel && settings.getDatabase() != 0) {
        connection.call(List.of("SELECT", "" + settings.getDatabase()), LOGIN_TIMEOUT);
      }
      return connection;
    } catch (IOException | CompletionException e) {
      connection.close();
      throw e instanceof IOException ? (IOException) e : new IOException(e);
    }
  }

  private RedisURI reachable(String address) {
    int colon = address.lastIndexOf(':');
    return services.toURI(
        first.getScheme(), address.substring(0, colon), address.substring(colon + 1));
  }

  /** As in Redisson, a cluster that is given by one name has that name's certificate throughout. */
  private String certifiedHost(RedisURI node) {
    boolean isOneName = config.isClusterConfig() && seeds.size() == 1 && !first.isIP();
    return isOneName && node.isIP() ? first.getHost() : node.getHost();
  }

  private static boolean asksForPassword(Connection sentinel) throws IOException {
    try {
      sentinel.call(List.of("PING"), LOGIN_TIMEOUT);
      return false;
    } catch (ErrorReply e) {
      return true;
    }
  }

  /** A login in the address comes first, then the resolver's, and then the Config's. */
  private void logIn(Connection connection, RedisURI node, boolean isSentinel, RedisURI seed)
      throws IOException {
    RedisURI given = seed == null && config.isClusterConfig() ? first : seed;
    String user = settings.getUsername();
    String password = settings.getPassword();
    if (isSentinel) {
      SentinelServersConfig sentinels = config.useSentinelServers();
      user = sentinels.getSentinelUsername();
      password = Objects.toString(sentinels.getSentinelPassword(), password);
    }
    var where = new InetSocketAddress(node.isUDS() ? "localhost" : node.getHost(), node.getPort());
    Credentials resolved =
        settings.getCredentialsResolver().resolve(where).toCompletableFuture().join();
    user = Objects.toString(resolved.getUsername(), user);
    password = Objects.toString(resolved.getPassword(), password);
    if (given != null) {
      user = Objects.toString(given.getUsername(), user);
      password = Objects.toString(given.getPassword(), password);
    }
    if (password != null) {
      connection.call(
          user == null ? List.of("AUTH", password) : List.of("AUTH", user, password),
          LOGIN_TIMEOUT);
    }
  }
}
