package io.holdfast.redisson;

import static java.util.Objects.requireNonNull;

import io.holdfast.Holdfast;
import java.lang.reflect.Proxy;
import java.util.function.Supplier;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;

/**
 * Makes a {@link RedissonClient} that hands out Holdfast's locks, and passes everything else to the
 * real one. So do its {@code reactive()} and {@code rxJava()}.
 *
 * <p>These stay Redisson's: {@code RSemaphore}, {@code RCountDownLatch}, transactions, the locks
 * that a collection gives for its keys, a lock that is stored in a Redisson object, and locks
 * inside map-reduce or a {@code RedissonNode}.
 *
 * <p>These throw {@link UnsupportedOperationException}: a lock's {@code addListener}, copying or
 * renaming a semaphore, and a kind of lock that this version does not know. Code that casts the
 * client, such as JCache, needs {@link #unwrap}.
 *
 * <p>The locks differ from Redisson's as {@link HoldfastRedisson} says. Also:
 *
 * <ul>
 *   <li>A red lock needs all its parts. {@code CommonOptions} gives only the name.
 *   <li>A semaphore's number of permits stays in Redisson. A rise counts once the earlier permits
 *       are back.
 *   <li>A permit without a lease lasts 366 days, or an hour longer than a semaphore that expires.
 *   <li>{@code updateLeaseTime} shortens a lease only while this process lives.
 * </ul>
 */
public final class RedissonFacade {
  /** Redisson's key and ours must differ, since they may be on one server. */
  public static final String DEFAULT_PREFIX = "lock:holdfast:";

  private final Redisson redisson;
  private final Supplier<Holdfast> holdfast;
  private final String prefix;

  /** The keys start with {@link #DEFAULT_PREFIX}. */
  public RedissonFacade(RedissonClient redisson, Holdfast holdfast) {
    this(redisson, () -> holdfast, DEFAULT_PREFIX);
    requireNonNull(holdfast, "holdfast");
  }

  /**
   * A lock's key is the prefix, and then its name as Redisson's {@code NameMapper} gives it.
   *
   * @param holdfast asked for each lock, and so not before the first
   */
  public RedissonFacade(RedissonClient redisson, Supplier<Holdfast> holdfast, String prefix) {
    this.redisson = unwrap(redisson);
    this.holdfast = requireNonNull(holdfast, "holdfast");
    this.prefix = requireNonNull(prefix, "prefix");
  }

  /** For the middle deploy of a migration: each lock is Redisson's, and then ours. */
  public RedissonClient takingBoth() {
    if (prefix.isEmpty()) {
      throw new IllegalArgumentException("to take both locks, ours need a prefix");
    }
    return new Diversion(redisson, holdfast, prefix, true).client();
  }

  /** Each lock is only ours. */
  public RedissonClient takingNew() {
    return new Diversion(redisson, holdfast, prefix, false).client();
  }

  /** Whether this is a facade, or the reactive or RxJava client of one. */
  public static boolean isFacade(Object client) {
    return Proxy.isProxyClass(client.getClass())
        && Proxy.getInvocationHandler(client) instanceof Forwarder;
  }

  /** The real client, for code that casts it. Its locks are Redisson's own. */
  public static Redisson unwrap(RedissonClient client) {
    Object real =
        isFacade(requireNonNull(client, "the client"))
            ? ((Forwarder) Proxy.getInvocationHandler(client)).real
            : client;
    if (!(real instanceof Redisson)) {
      throw new IllegalArgumentException(
          "expected the client that Redisson.create gives, not a " + real.getClass().getName());
    }
    return (Redisson) real;
  }
}
