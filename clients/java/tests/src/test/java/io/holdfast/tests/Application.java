package io.holdfast.tests;

import static io.holdfast.testing.Server.HOST;

import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.spi.Transport;
import io.holdfast.testing.Group;
import io.holdfast.testing.Server;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisSentinelPool;
import redis.clients.jedis.UnifiedJedis;

/**
 * Makes each kind of client that an application may have, and a transport from it. They log in as
 * {@link #USER}, and outside a cluster use {@link #DATABASE}.
 */
final class Application {
  static final String USER = "app";
  static final String PASSWORD = "p@ss word";
  static final int DATABASE = 3;

  private final Rig rig;

  Application(Rig rig) {
    this.rig = rig;
  }

  List<Transport> ofServer(Server server) {
    RedisStandaloneConfiguration spring = new RedisStandaloneConfiguration(HOST, server.port());
    spring.setDatabase(DATABASE);
    return List.of(
        lettuce(RedisURI.Builder.redis(HOST, server.port())),
        jedis(JedisClients.ofServer(node(server), config(DATABASE))),
        JedisTransport.of(rig.closing(new JedisPool(node(server), config(DATABASE)))),
        springLettuce(loggedIn(spring)),
        springJedis(new JedisConnectionFactory(loggedIn(spring))));
  }

  List<Transport> ofSentinels(Group group) {
    Set<HostAndPort> sentinels = nodes(group.sentinels());
    JedisClientConfig open = DefaultJedisClientConfig.builder().build();
    RedisURI.Builder uri = RedisURI.builder().withSentinelMasterId(group.service());
    RedisSentinelConfiguration spring = new RedisSentinelConfiguration().master(group.service());
    spring.setDatabase(DATABASE);
    for (Server sentinel : group.sentinels()) {
      uri.withSentinel(RedisURI.create(HOST, sentinel.port()));
      spring.sentinel(HOST, sentinel.port());
    }
    return List.of(
        lettuce(uri),
        jedis(JedisClients.ofSentinels(group.service(), config(DATABASE), sentinels, open)),
        JedisTransport.of(
            rig.closing(new JedisSentinelPool(group.service(), sentinels, config(DATABASE), open))),
        springLettuce(loggedIn(spring)),
        springJedis(new JedisConnectionFactory(loggedIn(spring))));
  }

  List<Transport> ofCluster(Server seed, Server other) {
    RedisURI uri =
        RedisURI.Builder.redis(HOST, seed.port()).withAuthentication(USER, PASSWORD).build();
    // Lettuce logs in to every node as the first URI says.
    List<RedisURI> uris = List.of(uri, RedisURI.create(HOST, other.port()));
    RedisClusterConfiguration spring =
        new RedisClusterConfiguration().clusterNode(HOST, seed.port());
    return List.of(
        LettuceTransport.of(rig.closing(RedisClusterClient.create(Library.EVENT_LOOPS, uris))),
        jedis(JedisClients.ofCluster(node(seed), config(0))),
        springLettuce(loggedIn(spring)),
        springJedis(new JedisConnectionFactory(loggedIn(spring))));
  }

  private Transport lettuce(RedisURI.Builder uri) {
    uri.withAuthentication(USER, PASSWORD).withDatabase(DATABASE);
    return LettuceTransport.of(rig.closing(RedisClient.create(Library.EVENT_LOOPS, uri.build())));
  }

  private Transport jedis(UnifiedJedis client) {
    return JedisTransport.of(rig.closing(client));
  }

  LettuceConnectionFactory lettuceFactory(RedisConfiguration servers) {
    var settings = LettuceClientConfiguration.builder().clientResources(Library.EVENT_LOOPS);
    LettuceConnectionFactory factory = new LettuceConnectionFactory(servers, settings.build());
    factory.afterPropertiesSet();
    rig.<AutoCloseable>closing(factory::destroy);
    return factory;
  }

  JedisConnectionFactory started(JedisConnectionFactory factory) {
    factory.afterPropertiesSet();
    rig.<AutoCloseable>closing(factory::destroy);
    return factory;
  }

  private Transport springLettuce(RedisConfiguration servers) {
    return LettuceTransport.of(lettuceFactory(servers).getRequiredNativeClient());
  }

  private Transport springJedis(JedisConnectionFactory factory) {
    try (RedisConnection connection = started(factory).getConnection()) {
      return JedisTransport.ofNative(connection.getNativeConnection());
    }
  }

  private static <T extends RedisConfiguration.WithAuthentication> T loggedIn(T servers) {
    servers.setUsername(USER);
    servers.setPassword(PASSWORD);
    return servers;
  }

  private static JedisClientConfig config(int database) {
    return DefaultJedisClientConfig.builder()
        .user(USER)
        .password(PASSWORD)
        .database(database)
        .timeoutMillis(30_000)
        .build();
  }

  static HostAndPort node(Server server) {
    return new HostAndPort(HOST, server.port());
  }

  private static Set<HostAndPort> nodes(List<Server> servers) {
    return servers.stream().map(Application::node).collect(Collectors.toSet());
  }
}
