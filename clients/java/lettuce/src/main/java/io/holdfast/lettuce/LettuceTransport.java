package io.holdfast.lettuce;

import io.holdfast.internal.Settings;
import io.holdfast.spi.Address;
import io.holdfast.spi.Channel;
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
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.codec.StringCodec;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Carries locks on Lettuce. It opens connections of its own, on the application's event loops and
 * with its addresses, credentials, database, TLS and socket options. On those connections Lettuce
 * does not reconnect, replay or time out commands. The application's client is not changed.
 */
public final class LettuceTransport implements Transport {
  /** A handshake that the client has stopped waiting for must not go on for the default minute. */
  private static final Duration HANDSHAKE_TIMEOUT = Duration.ofSeconds(10);

  private final RedisClient client;
  private final Deployment deployment;

  /** Has the settings for a server that is not one of the seeds. */
  private final RedisURI template;

  private final Map<Address, RedisURI> seeds = new LinkedHashMap<>();

  private LettuceTransport(
      RedisClient client, ClientOptions options, List<RedisURI> uris, boolean cluster) {
    this.client = client;
    template = uris.get(0);
    boolean sentinel = !template.getSentinels().isEmpty();
    (sentinel ? template.getSentinels() : uris).forEach(uri -> seeds.put(address(uri), uri));
    List<Address> addresses = List.copyOf(seeds.keySet());
    if (sentinel) {
      deployment = Deployment.sentinel(addresses, template.getSentinelMasterId());
    } else {
      deployment = cluster ? Deployment.cluster(addresses) : Deployment.server(addresses.get(0));
    }
    client.setOptions(
        options
            .mutate()
            .autoReconnect(false)
            .disconnectedBehavior(ClientOptions.DisconnectedBehavior.REJECT_COMMANDS)
            .timeoutOptions(TimeoutOptions.builder().timeoutCommands(false).build())
            .build());
  }

  /**
   * For a {@link RedisClient} that was made with the URI of a server or of Sentinels, or for a
   * {@link RedisClusterClient}. With Spring Data, pass the connection factory's {@code
   * getRequiredNativeClient()}.
   */
  public static LettuceTransport of(AbstractRedisClient client) {
    if (!(client instanceof RedisClusterClient)) {
      return of(client, Settings.read(client, "redisURI", RedisURI.class));
    }
    List<RedisURI> uris = new ArrayList<>();
    for (Object uri : Settings.read(client, "initialUris", Iterable.class)) {
      uris.add((RedisURI) uri);
    }
    return of(client, uris.toArray(new RedisURI[0]));
  }

  /** The same, at these URIs and not the client's own. Only a cluster can have several. */
  public static LettuceTransport of(AbstractRedisClient client, RedisURI... uris) {
    if (uris.length == 0 || !Arrays.stream(uris).allMatch(LettuceTransport::namesServer)) {
      throw new IllegalArgumentException("no server is named; use of(client, uri)");
    } else if (uris.length > 1 && Arrays.stream(uris).anyMatch(u -> !u.getSentinels().isEmpty())) {
      throw new IllegalArgumentException("all the Sentinels must be in one URI");
    }
    boolean cluster = client instanceof RedisClusterClient || uris.length > 1;
    // A cluster client has no options until it is given some.
    ClientOptions options =
        Objects.requireNonNullElseGet(client.getOptions(), ClientOptions::create);
    return new LettuceTransport(
        RedisClient.create(client.getResources()), options, List.of(uris), cluster);
  }

  /**
   * For an application that has no client: a {@link RedisUrl} of a server, or of a cluster's node.
   */
  public static LettuceTransport ofUrl(String url) {
    RedisUrl parts = new RedisUrl(url);
    RedisURI.Builder uri =
        RedisURI.Builder.redis(parts.address().host(), parts.address().port())
            .withSsl(parts.usesTls())
            .withDatabase(parts.database());
    if (parts.user().isPresent()) {
      uri.withAuthentication(parts.user().get(), parts.password().orElse(""));
    } else {
      parts.password().ifPresent(password -> uri.withPassword(password.toCharArray()));
    }
    List<RedisURI> uris = List.of(uri.build());
    return new LettuceTransport(RedisClient.create(), ClientOptions.create(), uris, false);
  }

  private static boolean namesServer(RedisURI uri) {
    return uri.getHost() != null || uri.getSocket() != null || !uri.getSentinels().isEmpty();
  }

  private static Address address(RedisURI uri) {
    return uri.getSocket() == null
        ? new Address(uri.getHost(), uri.getPort())
        : new Address(uri.getSocket(), 0);
  }

  @Override
  public Deployment deployment() {
    return deployment;
  }

  @Override
  public Channel connect(Address server) throws IOException {
    if (seeds.containsKey(server)) {
      return open(RedisURI.builder(seeds.get(server)));
    }
    return open(RedisURI.builder(template).withHost(server.host()).withPort(server.port()));
  }

  @Override
  public Channel connectToSentinel(Address sentinel) throws IOException {
    return open(RedisURI.builder(seeds.get(sentinel)).withDatabase(0));
  }

  private Channel open(RedisURI.Builder uri) throws IOException {
    try {
      RedisURI target = uri.withTimeout(HANDSHAKE_TIMEOUT).build();
      return new LettuceChannel(client.connect(StringCodec.UTF8, target));
    } catch (RedisException e) {
      Throwable cause = e;
      while (cause.getCause() != null && !(cause instanceof RedisCommandExecutionException)) {
        cause = cause.getCause();
      }
      throw cause instanceof RedisCommandExecutionException
          ? new ErrorReply(cause.getMessage())
          : new IOException(cause.toString(), e);
    }
  }

  @Override
  public void close() {
    var unused = client.shutdownAsync();
  }
}
