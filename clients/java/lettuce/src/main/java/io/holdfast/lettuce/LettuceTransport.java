package io.holdfast.lettuce;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.Collectors.toList;

import io.holdfast.internal.Settings;
import io.holdfast.spi.Connection;
import io.holdfast.spi.Deployment;
import io.holdfast.spi.ErrorReply;
import io.holdfast.spi.RedisUrl;
import io.holdfast.spi.Transport;
import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisException;
import io.lettuce.core.RedisURI;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.metrics.CommandLatencyRecorder;
import io.lettuce.core.protocol.ProtocolVersion;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.EpollProvider;
import io.lettuce.core.resource.KqueueProvider;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.stream.StreamSupport;

/**
 * Carries locks on Lettuce. It opens connections of its own, with the application's addresses,
 * credentials, database, TLS and socket options. It has its own event loops too, so it outlives the
 * application's client. On those connections Lettuce does not reconnect, replay or time out
 * commands. The application's client keeps its options.
 *
 * <p>A subclass of a client is refused if it has a method of its own, other than to shut down: the
 * lock's connections would skip its checks. With {@code validateClusterNodeMembership} on, a node
 * that the {@code nodeFilter} leaves out gets no connection, unless the client's URIs name it.
 */
public final class LettuceTransport implements Transport {
  /** A handshake that the client has stopped waiting for must not go on for the default minute. */
  private static final Duration HANDSHAKE_TIMEOUT = Duration.ofSeconds(10);

  private final RedisClient own;

  /** Its options are read for each connection, as Lettuce does, since they can be replaced. */
  private final AbstractRedisClient model;

  private final Deployment deployment;

  private LettuceTransport(AbstractRedisClient client, List<RedisURI> uris) {
    own = RedisClient.create(ownResources(client.getResources()));
    model = client;
    // Lettuce too gives every node of a cluster the settings of the first URI.
    RedisURI first = uris.get(0);
    Deployment.Dialer servers = address -> open(first, address, first.getDatabase());
    List<RedisURI> sentinels = first.getSentinels();
    List<String> seeds =
        (sentinels.isEmpty() ? uris : sentinels)
            .stream().map(LettuceTransport::addressOf).collect(toList());
    Deployment.Dialer toSentinel = it -> open(sentinels.get(seeds.indexOf(it)), it, 0);
    deployment =
        sentinels.isEmpty()
            ? new Deployment(
                seeds, client instanceof RedisClusterClient || uris.size() > 1, servers)
            : new Deployment(seeds, toSentinel, first.getSentinelMasterId(), servers);
  }

  /** Spring stops the application's event loops while its jobs may still hold locks. */
  private static ClientResources ownResources(ClientResources model) {
    return ClientResources.builder()
        .socketAddressResolver(model.socketAddressResolver())
        .addressResolverGroup(model.addressResolverGroup())
        .nettyCustomizer(model.nettyCustomizer())
        .commandLatencyRecorder(CommandLatencyRecorder.disabled())
        .build();
  }

  private LettuceTransport(RedisUrl url) {
    model = own = RedisClient.create(ClientResources.create());
    own.setOptions(
        ClientOptions.builder()
            .protocolVersion(ProtocolVersion.RESP2)
            .pingBeforeActivateConnection(false)
            .build());
    // By default, Lettuce checks the certificate and the host name.
    RedisURI settings = new RedisURI();
    settings.setSsl(url.usesTls());
    settings.setSocket(url.socket());
    deployment = url.deployment(address -> open(settings, address, 0));
  }

  /**
   * For a {@link RedisClient} that was made with the URI of a server or of Sentinels, or for a
   * {@link RedisClusterClient}. With Spring Data, pass the connection factory's {@code
   * getRequiredNativeClient()}.
   */
  public static LettuceTransport of(AbstractRedisClient client) {
    if (requireNonNull(client, "the client") instanceof RedisClusterClient) {
      Iterable<?> uris = Settings.read(client, "initialUris", Iterable.class);
      return of(client, StreamSupport.stream(uris.spliterator(), false).toArray(RedisURI[]::new));
    }
    return of(client, Settings.read(client, "redisURI", RedisURI.class));
  }

  /** The same, at these URIs and not the client's own. Only a cluster can have several. */
  public static LettuceTransport of(AbstractRedisClient client, RedisURI... uris) {
    Settings.refuseOverrides(
        requireNonNull(client, "the client"),
        "(?!close|shutdown|toString).*",
        RedisClient.class,
        RedisClusterClient.class,
        AbstractRedisClient.class);
    if (uris.length == 0 || !Arrays.stream(uris).allMatch(LettuceTransport::namesServer)) {
      throw new IllegalArgumentException("no server is named; use of(client, uri)");
    } else if (uris.length > 1 && Arrays.stream(uris).anyMatch(u -> !u.getSentinels().isEmpty())) {
      throw new IllegalArgumentException("all the Sentinels must be in one URI");
    }
    return new LettuceTransport(client, List.of(uris));
  }

  /**
   * For an application that has no client: the {@linkplain RedisUrl URL} of a server, a cluster's
   * node or Sentinels. A Unix socket needs {@code io.netty:netty-transport-native-epoll} or {@code
   * -kqueue}.
   */
  public static LettuceTransport ofUrl(String url) {
    RedisUrl parts = new RedisUrl(url);
    if (parts.socket() != null && !EpollProvider.isAvailable() && !KqueueProvider.isAvailable()) {
      throw new IllegalArgumentException(
          "for a Unix socket, Lettuce needs io.netty:netty-transport-native-epoll or -kqueue");
    }
    return new LettuceTransport(parts);
  }

  private static boolean namesServer(RedisURI uri) {
    requireNonNull(uri, "the URI");
    return uri.getHost() != null || uri.getSocket() != null || !uri.getSentinels().isEmpty();
  }

  private static String addressOf(RedisURI uri) {
    return uri.getSocket() == null ? uri.getHost() + ":" + uri.getPort() : uri.getSocket();
  }

  private Connection open(RedisURI settings, String address, int database) throws IOException {
    RedisURI.Builder builder = RedisURI.builder(settings);
    boolean isSocket = address.equals(settings.getSocket());
    if (!isSocket) {
      int colon = address.lastIndexOf(':');
      builder.withHost(address.substring(0, colon));
      builder.withPort(Integer.parseInt(address.substring(colon + 1)));
    }
    RedisURI uri = builder.withDatabase(database).withTimeout(HANDSHAKE_TIMEOUT).build();
    uri.setSocket(isSocket ? address : null);
    // A cluster client has no options until it is given some.
    own.setOptions(
        Objects.requireNonNullElseGet(model.getOptions(), ClientOptions::create)
            .mutate()
            .autoReconnect(false)
            .disconnectedBehavior(ClientOptions.DisconnectedBehavior.REJECT_COMMANDS)
            .timeoutOptions(TimeoutOptions.builder().timeoutCommands(false).build())
            .build());
    try {
      if (filtersNodes() && !deployment.seeds.contains(address)) {
        checkNotLeftOut(uri.getHost(), uri.getPort());
      }
      return new LettuceConnection(own.connect(StringCodec.UTF8, uri));
    } catch (RedisException e) {
      for (Throwable cause = e; cause != null; cause = cause.getCause()) {
        if (cause instanceof RedisCommandExecutionException) {
          throw new ErrorReply(cause.getMessage());
        }
      }
      throw new IOException(e);
    }
  }

  /** Without its check of membership, Lettuce follows a redirection to any node. */
  private boolean filtersNodes() {
    if (!(model instanceof RedisClusterClient
        && model.getOptions() instanceof ClusterClientOptions)) {
      return false;
    }
    ClusterClientOptions options = (ClusterClientOptions) model.getOptions();
    return options.isValidateClusterNodeMembership()
        && !options.getNodeFilter().equals(ClusterClientOptions.DEFAULT_NODE_FILTER);
  }

  private void checkNotLeftOut(String host, int port) throws IOException {
    RedisClusterClient cluster = (RedisClusterClient) model;
    // Lettuce knows a node by its IP address, even where the cluster prefers host names.
    List<String> names = new ArrayList<>(List.of(host));
    Arrays.stream(InetAddress.getAllByName(host)).forEach(it -> names.add(it.getHostAddress()));
    Predicate<String> isMember = name -> cluster.getPartitions().getPartition(name, port) != null;
    if (names.stream().noneMatch(isMember)) {
      // An application that sends no commands of its own never learns of a new node.
      cluster.refreshPartitions();
    }
    if (names.stream().noneMatch(isMember)) {
      throw new IOException("the client's nodeFilter leaves this node out");
    }
  }

  @Override
  public Deployment deployment() {
    return deployment;
  }

  @Override
  public void close() {
    ClientResources resources = own.getResources();
    var unused = own.shutdownAsync().whenComplete((done, failure) -> stop(resources));
  }

  private static void stop(ClientResources resources) {
    var unused = resources.shutdown(0, 2, SECONDS);
  }
}
