package io.holdfast.redisson;

import static java.util.stream.Collectors.toList;

import java.lang.reflect.Method;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.client.RedisException;
import org.redisson.misc.CompletableFutureWrapper;

/** Redisson's calls on a semaphore with expiring permits, in their blocking and Async forms. */
final class SemaphoreAdapter {
  /** These are about the number of permits, which stays Redisson's. */
  private static final Pattern PASSED_ON =
      Pattern.compile(
          "((get|set|trySet|add)Permits|getName|getCodec|isExists|touch|expire\\w*|clearExpire"
              + "|getExpireTime|remainTimeToLive|(add|remove)Listener)(Async)?");

  private static final Set<Class<?>> ACQUIRE_PARAMETERS =
      Set.of(int.class, long.class, TimeUnit.class);

  private final Permits permits;

  private SemaphoreAdapter(Permits permits) {
    this.permits = permits;
  }

  static RPermitExpirableSemaphore of(RPermitExpirableSemaphore old, Permits permits) {
    return Forwarder.of(
        RPermitExpirableSemaphore.class,
        old,
        method -> !PASSED_ON.matcher(method.getName()).matches(),
        new SemaphoreAdapter(permits)::handle);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The proxy gives it to the caller.
  private Object handle(Method method, Object[] arguments) throws InterruptedException {
    Supplier<CompletableFuture<Object>> call = () -> begin(method, arguments);
    if (method.getName().endsWith("Async")) {
      return new CompletableFutureWrapper<>(call.get());
    } else if (method.getExceptionTypes().length > 0) {
      return Futures.awaitInterruptibly(call);
    }
    CompletableFuture<Object> begun = call.get();
    try {
      return Futures.await(begun);
    } catch (IllegalArgumentException notHeld) {
      throw new RedisException(notHeld.getMessage(), notHeld);
    }
  }

  private CompletableFuture<Object> begin(Method method, Object[] arguments) {
    String name = method.getName().replaceFirst("Async$", "");
    if (name.matches("acquire|tryAcquire")
        && ACQUIRE_PARAMETERS.containsAll(List.of(method.getParameterTypes()))) {
      return acquire(name.equals("tryAcquire"), arguments);
    }
    return Futures.translated(ask(name, method, arguments));
  }

  /** The arguments are perhaps a count, then for a try perhaps a wait, and perhaps a lease. */
  private CompletableFuture<Object> acquire(boolean isTry, Object[] arguments) {
    boolean isList = arguments.length > 0 && arguments[0] instanceof Integer;
    List<Long> times =
        Stream.of(arguments).filter(Long.class::isInstance).map(Long.class::cast).collect(toList());
    TimeUnit unit = times.isEmpty() ? null : (TimeUnit) arguments[arguments.length - 1];
    Duration wait =
        isTry
            ? AsyncLockAdapter.plainWait(times.isEmpty() ? 0 : times.get(0), unit)
            : Holds.FOREVER;
    boolean hasLease = times.size() > (isTry ? 1 : 0);
    Duration lease = hasLease ? lease(times.get(times.size() - 1), unit) : null;
    return Futures.map(
        permits.acquire(isList ? (Integer) arguments[0] : 1, wait, lease),
        ids -> isList ? ids : ids.stream().findFirst().orElse(null),
        permits::release);
  }

  private CompletableFuture<?> ask(String name, Method method, Object[] arguments) {
    switch (name + "/" + arguments.length) {
      case "tryRelease/1":
        CompletableFuture<Integer> released = permits.release(ids(arguments[0]));
        return arguments[0] instanceof List ? released : released.thenApply(count -> count > 0);
      case "release/1":
        List<String> ids = ids(arguments[0]);
        return permits.release(ids).thenAccept(count -> checkReleased(ids, count));
      case "updateLeaseTime/3":
        Duration lease = lease((Long) arguments[1], (TimeUnit) arguments[2]);
        return permits.update(ids(arguments[0]).get(0), lease);
      case "getLeaseTime/1":
        return permits.leaseOf(ids(arguments[0]).get(0));
      case "availablePermits/0":
        return permits.available();
      case "acquiredPermits/0":
        return permits.acquired();
      case "delete/0":
      case "unlink/0":
        return permits.delete();
      default:
        throw Forwarder.refusal(method);
    }
  }

  private static List<String> ids(Object given) {
    if (given == null || given.equals(List.of())) {
      throw new IllegalArgumentException("a permit's id is needed");
    }
    Stream<?> each = given instanceof List ? ((List<?>) given).stream() : Stream.of(given);
    return each.map(String.class::cast).collect(toList());
  }

  private static void checkReleased(List<String> ids, int count) {
    if (count < ids.size()) {
      throw new IllegalArgumentException(
          "of the permits " + ids + ", some have been released or do not exist");
    }
  }

  private static Duration lease(long time, TimeUnit unit) {
    if (time <= 0 && time != -1) {
      throw new IllegalArgumentException("a permit's lease must be positive or -1, not " + time);
    }
    return AsyncLockAdapter.lease(time, unit);
  }
}
