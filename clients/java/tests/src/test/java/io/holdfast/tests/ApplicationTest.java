package io.holdfast.tests;

import static io.holdfast.testing.Server.HOST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Grant;
import io.holdfast.Holdfast;
import io.holdfast.NamedLock;
import io.holdfast.RefusedException;
import io.holdfast.jedis.JedisTransport;
import io.holdfast.lettuce.LettuceTransport;
import io.holdfast.spi.Transport;
import io.holdfast.testing.Await;
import io.holdfast.testing.Group;
import io.holdfast.testing.Server;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisCredentials;
import io.lettuce.core.RedisCredentialsProvider;
import io.lettuce.core.RedisURI;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.MappingSocketAddressResolver;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.UnaryOperator;
import org.apache.commons.pool2.PooledObject;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Connection;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.DefaultJedisSocketFactory;
import redis.clients.jedis.DefaultRedisCredentials;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisFactory;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;
import redis.clients.jedis.JedisSentinelPool;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.providers.PooledConnectionProvider;

/** The transports take their settings from the application's client, and leave it alone. */
class ApplicationTest extends Rig {
  private final Application application = new Application(this);

  /** After this, only a client that has the application's login can lock. */
  private static void restrict(Server node) {
    node.call(
        "ACL", "SETUSER", Application.USER, "on", ">" + Application.PASSWORD, "~*", "&*", "+@all");
    node.call("ACL", "SETUSER", "default", "-lock.acquire", "-lock.renew", "-lock.release");
  }

  private List<Grant> lockWithEach(List<Transport> transports, String prefix) {
    List<Grant> grants = new ArrayList<>();
    for (Transport transport : transports) {
      grants.add(client(transport).lock(prefix + grants.size()).tryAcquire().orElseThrow());
    }
    return grants;
  }

  private static void assertDatabaseHas(Server node, List<Grant> grants) {
    assertThat((String) node.call("INFO", "keyspace"))
        .contains("db" + Application.DATABASE + ":keys=" + grants.size() + ",");
  }

  private static void renewAndRelease(List<Grant> grants) {
    grants.forEach(grant -> grant.renew(LONG));
    grants.forEach(Grant::release);
  }

  @Test
  void onOneServer() {
    restrict(server);
    List<Grant> grants = lockWithEach(application.ofServer(server), "k");
    assertDatabaseHas(server, grants);
    renewAndRelease(grants);
  }

  @Test
  void underSentinelThroughAFailover() {
    Group group = testbed.sentinel(1);
    group.nodes().forEach(ApplicationTest::restrict);
    List<Grant> grants = lockWithEach(application.ofSentinels(group), "k");
    group.failOver(KEY);
    assertDatabaseHas(group.primary(KEY), grants);
    renewAndRelease(grants);
  }

  @Test
  void inAClusterThroughAFailover() {
    Group cluster = testbed.cluster(2, 1);
    cluster.nodes().forEach(ApplicationTest::restrict);
    // These two hash tags are in different halves of the slots.
    List<Grant> grants =
        lockWithEach(application.ofCluster(cluster.primary("b"), cluster.primary("a")), "{a}");
    cluster.failOver("a");
    assertThat(cluster.primary("a").call("DBSIZE")).isEqualTo((long) grants.size());
    renewAndRelease(grants);
  }

  /** What the application does to each of its connections, here a login, is done to the lock's. */
  @Test
  void aSentinelPoolsOwnFactoryMakesTheConnections() {
    Group group = testbed.sentinel(0);
    restrict(group.primary(KEY));
    JedisClientConfig config = DefaultJedisClientConfig.builder().build();
    JedisFactory factory =
        new JedisFactory(new DefaultJedisSocketFactory(config), config) {
          @Override
          public void activateObject(PooledObject<Jedis> made) {
            made.getObject().auth(Application.USER, Application.PASSWORD);
          }
        };
    Set<HostAndPort> sentinels = Set.of(Application.node(group.sentinels().get(0)));
    var pool =
        new JedisSentinelPool(group.service(), sentinels, new JedisPoolConfig(), factory, config);
    assertThat(client(JedisTransport.of(closing(pool))).lock(KEY).tryAcquire()).isPresent();
  }

  @Test
  void aSentinelGetsItsOwnLogin() {
    Group group = testbed.sentinel(0);
    Server sentinel = group.sentinels().get(0);
    sentinel.call("ACL", "SETUSER", "default", ">secret");
    RedisURI uri =
        RedisURI.builder()
            .withSentinel(HOST, sentinel.port(), "secret")
            .withSentinelMasterId(group.service())
            .build();
    Transport jedis =
        JedisTransport.ofSentinels(
            List.of(Application.node(sentinel)),
            DefaultJedisClientConfig.builder().password("secret").build(),
            group.service(),
            DefaultJedisClientConfig.builder().build());
    Transport lettuce = LettuceTransport.of(closing(RedisClient.create(Library.EVENT_LOOPS, uri)));
    lockWithEach(List.of(jedis, lettuce), "k");
    assertThat(group.nodes().get(0).call("DBSIZE")).isEqualTo(2L);
  }

  @Test
  void aSubclassWhoseChecksWouldBeSkippedIsRefused() {
    RedisClient lettuce =
        new RedisClient(Library.EVENT_LOOPS, RedisURI.create(server.url())) {
          @Override
          public StatefulRedisConnection<String, String> connect() {
            throw new SecurityException();
          }
        };
    assertThatIllegalArgumentException()
        .isThrownBy(() -> LettuceTransport.of(closing(lettuce)))
        .withMessageContainingAll("connect()", "a plain RedisClient");
    PooledConnectionProvider provider =
        new PooledConnectionProvider(Application.node(server)) {
          @Override
          public Connection getConnection(CommandArguments command) {
            throw new SecurityException();
          }
        };
    assertThatIllegalArgumentException()
        .isThrownBy(() -> JedisTransport.of(closing(JedisClients.of(provider))))
        .withMessageContainingAll("getConnection()", "a plain PooledConnectionProvider");
    JedisPool pool =
        new JedisPool(HOST, server.port()) {
          @Override
          public Jedis getResource() {
            throw new SecurityException();
          }
        };
    assertThatIllegalArgumentException()
        .isThrownBy(() -> JedisTransport.of(closing(pool)))
        .withMessageContainingAll("getResource()", "a plain JedisPool");
  }

  @Test
  void aSubclassThatChangesNoConnectionIsTaken() {
    RedisClient lettuce = new RedisClient(Library.EVENT_LOOPS, RedisURI.create(server.url())) {};
    UnifiedJedis jedis = JedisClients.of(new PooledConnectionProvider(Application.node(server)) {});
    lockWithEach(
        List.of(
            LettuceTransport.of(closing(lettuce)),
            JedisTransport.of(closing(jedis)),
            JedisTransport.of(closing(new JedisPool(HOST, server.port()) {}))),
        "k");
    assertThat(server.call("DBSIZE")).isEqualTo(3L);
  }

  @Test
  void aNodeThatLettucesFilterLeavesOutGetsNoConnection() {
    Group cluster = testbed.cluster(2, 0);
    int other = cluster.primary("a").port();
    AtomicInteger leftOut = new AtomicInteger(other);
    // Lettuce takes any Iterable.
    RedisURI seed = RedisURI.create(cluster.primary("b").url());
    Iterable<RedisURI> seeds = () -> List.of(seed).iterator();
    RedisClusterClient redis = closing(RedisClusterClient.create(Library.EVENT_LOOPS, seeds));
    redis.setOptions(
        ClusterClientOptions.builder()
            .validateClusterNodeMembership(true)
            .nodeFilter(node -> node.getUri().getPort() != leftOut.get())
            .build());
    Transport transport = LettuceTransport.of(redis);
    assertThatThrownBy(() -> transport.deployment().servers.open(HOST + ":" + other))
        .hasMessageContaining("nodeFilter");
    leftOut.set(0);
    assertThat(client(transport).lock("a").tryAcquire()).isPresent();
  }

  @Test
  void credentialsAreAskedForAtEachConnectionAndAddressesAreMapped() {
    restrict(server);
    AtomicReference<String> password = new AtomicReference<>("outdated");
    int unused = testbed.freePort();
    JedisClientConfig config =
        DefaultJedisClientConfig.builder()
            .credentialsProvider(
                () -> new DefaultRedisCredentials(Application.USER, password.get()))
            .hostAndPortMapper(address -> Application.node(server))
            .build();
    UnaryOperator<io.lettuce.core.internal.HostAndPort> toServer =
        address -> io.lettuce.core.internal.HostAndPort.of(HOST, server.port());
    var mapping = MappingSocketAddressResolver.create(toServer);
    ClientResources resources = Library.EVENT_LOOPS.mutate().socketAddressResolver(mapping).build();
    RedisURI uri = RedisURI.create(HOST, unused);
    uri.setCredentialsProvider(
        RedisCredentialsProvider.from(
            () -> RedisCredentials.just(Application.USER, password.get())));
    List<Holdfast> clients =
        List.of(
            client(JedisTransport.of(new HostAndPort(HOST, unused), config)),
            client(LettuceTransport.of(closing(RedisClient.create(resources, uri)))));
    clients.forEach(
        it -> assertThatThrownBy(it.lock(KEY)::tryAcquire).hasMessageContaining("WRONGPASS"));
    password.set(Application.PASSWORD);
    clients.forEach(it -> it.lock(KEY).tryAcquire().orElseThrow().release());
  }

  @OnBoth
  void aUrlsUserWithNoPasswordIsNotTheDefaultUser(Library library) {
    server.call("ACL", "SETUSER", "app", "on", "nopass", "~*", "+@all");
    server.call("ACL", "SETUSER", "default", "-lock.acquire");
    String url = "redis://app:@" + HOST + ":" + server.port();
    assertThat(client(library.ofUrl(url)).lock(KEY).tryAcquire()).isPresent();
  }

  @Test
  void aUnixSocketWorksOnJedisAndLettuceSaysWhatItNeeds(@TempDir Path folder) throws Exception {
    String url = "unix://" + folder.resolve("s");
    server = testbed.server("unixsocket " + folder.resolve("s"));
    NamedLock lock = client(JedisTransport.ofUrl(url)).lock(KEY);
    Grant held = lock.acquire();
    Task<Grant> waiter = new Task<>(lock::acquire);
    awaitWaiters(1);
    waiter.thread.interrupt();
    assertThatThrownBy(waiter.result::join).hasCauseInstanceOf(InterruptedException.class);
    held.release();
    awaitFree();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> LettuceTransport.ofUrl(url))
        .withMessageContaining("netty-transport-native-epoll");
  }

  @Test
  void aWaitOutlastsLettucesCommandTimeoutAndItsClientIsNotChanged() throws Exception {
    RedisClient redis =
        closing(RedisClient.create(Library.EVENT_LOOPS, RedisURI.create(HOST, server.port())));
    ClientOptions options =
        ClientOptions.builder()
            .timeoutOptions(TimeoutOptions.enabled(Duration.ofMillis(1)))
            .build();
    redis.setOptions(options);
    Holdfast client = client(LettuceTransport.of(redis));
    client.lock(KEY).acquire();
    long connections = server.info("total_connections_received");
    assertThat(client.lock(KEY).tryAcquire(Duration.ofMillis(400))).isEmpty();
    assertThat(server.info("total_connections_received")).isEqualTo(connections + 1);
    client.close();
    assertThat(redis.getOptions()).isSameAs(options);
    redis.setOptions(ClientOptions.create());
    assertThat(redis.connect().sync().ping()).isEqualTo("PONG");
  }

  @Test
  void aWaitTakesNothingFromJedissPool() throws Exception {
    JedisPoolConfig one = new JedisPoolConfig();
    one.setMaxTotal(1);
    JedisPool pool = closing(new JedisPool(one, HOST, server.port()));
    Holdfast client = client(JedisTransport.of(pool));
    Grant held = client.lock(KEY).acquire();
    CompletableFuture<Grant> waiter = client.lock(KEY).acquireAsync(LONG);
    awaitWaiters(1);
    try (Jedis only = pool.getResource()) {
      held.release();
      waiter.join().release();
      client.close();
      assertThat(only.ping()).isEqualTo("PONG");
    }
  }

  @OnBoth
  void idleConnectionsThatTheServerClosedAreReplaced(Library library) throws Exception {
    Grant grant = client(library).lock(KEY).acquire();
    server.call("CLIENT", "KILL", "TYPE", "normal");
    Await.until("they are gone", () -> server.info("connected_clients") == 1);
    grant.release();
    assertThat(server.exists(KEY)).isFalse();
  }

  @OnBoth
  void aMissingPasswordIsRefusedAtOnce(Library library) {
    server.call("CONFIG", "SET", "requirepass", "secret");
    assertThatThrownBy(client(library).lock(KEY)::acquire)
        .isInstanceOf(RefusedException.class)
        .hasMessageContaining("NOAUTH");
  }

  @Test
  void aClientThatNamesNoServerIsRefusedWithTheCure() {
    RedisClient bare = closing(RedisClient.create(Library.EVENT_LOOPS));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> LettuceTransport.of(bare))
        .withMessageContaining("of(client, uri)");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> JedisTransport.ofNative(closing(new Jedis(HOST, server.port()))))
        .withMessageContaining("of(address, config)");
  }
}
