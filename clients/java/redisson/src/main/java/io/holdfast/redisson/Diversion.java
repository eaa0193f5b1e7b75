package io.holdfast.redisson;

import io.holdfast.Holdfast;
import java.lang.reflect.Method;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.redisson.Redisson;
import org.redisson.RedissonObject;
import org.redisson.RedissonReactive;
import org.redisson.RedissonRx;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RLockReactive;
import org.redisson.api.RLockRx;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RReadWriteLock;
import org.redisson.api.RScheduledExecutorService;
import org.redisson.api.RedissonClient;
import org.redisson.api.RedissonReactiveClient;
import org.redisson.api.RedissonRxClient;
import org.redisson.reactive.ReactiveProxyBuilder;
import org.redisson.rx.RxProxyBuilder;

/** Decides what each method of a facade gives. */
final class Diversion {
  /** It goes by the type that a method returns, so that it also finds those yet to be written. */
  private static final Pattern LOCK_TYPE =
      Pattern.compile(
          ".*(Lock(?![a-z])|Locks|PermitExpirable).*|Redisson\\w+Client|.*ExecutorService");

  private final Redisson redisson;
  private final Supplier<Holdfast> holdfast;
  private final String prefix;
  private final boolean takesOld;
  private final Locks locks;

  Diversion(Redisson redisson, Supplier<Holdfast> holdfast, String prefix, boolean takesOld) {
    this.redisson = redisson;
    this.holdfast = holdfast;
    this.prefix = prefix;
    this.takesOld = takesOld;
    locks = new Locks(holdfast, redisson, lock -> lock);
  }

  RedissonClient client() {
    return standIn(RedissonClient.class, redisson);
  }

  <T> T standIn(Class<T> type, T real) {
    return Forwarder.of(type, real, Diversion::givesLocks, this::divert);
  }

  /** The answer is kept, since every call on the client asks. */
  private static final ClassValue<Boolean> IS_LOCK =
      new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
          return Lock.class.isAssignableFrom(type)
              || ReadWriteLock.class.isAssignableFrom(type)
              || LOCK_TYPE.matcher(type.getSimpleName()).matches();
        }
      };

  static boolean givesLocks(Method method) {
    return IS_LOCK.get(method.getReturnType());
  }

  /** Getting a lock from Redisson sends nothing. It tells the name, whatever the arguments are. */
  private Object divert(Method method, Object[] arguments) throws Throwable {
    switch (method.getName()) {
      case "getLock":
      case "getFairLock":
      case "getSpinLock":
        return lock(old(method, arguments), false, true);
      case "getNonReentrantLock":
      case "getNonReentrantFairLock":
        return lock(old(method, arguments), false, false);
      case "getFencedLock":
        RFencedLock fenced = (RFencedLock) old(method, arguments);
        return locks.adapt(fenced.getName(), locks.fenced(parts(fenced, false, true), fenced));
      case "getReadWriteLock":
        RReadWriteLock pair = (RReadWriteLock) old(method, arguments);
        return Locks.pair(lock(pair.readLock(), true, true), lock(pair.writeLock(), false, true));
      case "getMultiLock":
      case "getRedLock":
        return multiLock(method, arguments);
      case "getPermitExpirableSemaphore":
        var semaphore = (RPermitExpirableSemaphore) old(method, arguments);
        return SemaphoreAdapter.of(
            semaphore, new Permits(holdfast.get(), keyOf(semaphore), semaphore, takesOld));
      case "getExecutorService":
        return Workers.giving(client(), (RScheduledExecutorService) old(method, arguments));
      case "reactive":
        return reactive((RedissonReactive) redisson.reactive());
      case "rxJava":
        return rxJava((RedissonRx) redisson.rxJava());
      default:
        throw Forwarder.refusal(method);
    }
  }

  private Object old(Method method, Object[] arguments) throws Throwable {
    return Forwarder.call(redisson, method, arguments);
  }

  private String keyOf(Object old) {
    return prefix + ((RedissonObject) old).getRawName();
  }

  private RLock lock(Object old, boolean isShared, boolean isReentrant) {
    RLock lock = (RLock) old;
    return locks.adapt(lock.getName(), locks.inOrder(parts(lock, isShared, isReentrant)));
  }

  private List<Holds> parts(RLock old, boolean isShared, boolean isReentrant) {
    return after(old, locks.ofKey(keyOf(old), isShared, isReentrant));
  }

  private List<Holds> after(RLock old, Holds ours) {
    return takesOld ? List.of(new RedissonHolds(old), ours) : List.of(ours);
  }

  private Object multiLock(Method method, Object[] arguments) throws Throwable {
    if (arguments[0] instanceof RLock[]) {
      RLock[] parts = (RLock[]) arguments[0];
      boolean hasOurs = Stream.of(parts).anyMatch(LockAdapter.class::isInstance);
      return hasOurs ? locks.multiLock(parts) : old(method, arguments);
    }
    RLock group = (RLock) old(method, arguments);
    Stream<Holds> members =
        ((Collection<?>) arguments[1])
            .stream()
                .map(value -> prefix + ((RedissonObject) group).getLockByValue(value, "multi"))
                .distinct()
                .map(key -> locks.ofKey(key, false, true));
    return locks.adapt(group.getName(), locks.inOrder(after(group, locks.allOf(members))));
  }

  private RedissonReactiveClient reactive(RedissonReactive real) {
    return face(
        RedissonReactiveClient.class,
        real,
        (lock, type) -> ReactiveProxyBuilder.create(real.getCommandExecutor(), lock, type));
  }

  private RedissonRxClient rxJava(RedissonRx real) {
    return face(
        RedissonRxClient.class,
        real,
        (lock, type) -> RxProxyBuilder.create(real.getCommandExecutor(), lock, type));
  }

  /** As in Redisson, a reactive lock is the plain one behind a proxy. */
  private <T> T face(Class<T> type, T real, BiFunction<Object, Class<?>, Object> theirs) {
    BiFunction<Object, Class<?>, Object> proxy =
        (lock, kind) -> Forwarder.marking(kind, theirs.apply(lock, kind));
    return Forwarder.of(
        type,
        real,
        Diversion::givesLocks,
        (method, arguments) -> {
          Object lock = plainLock(method, arguments);
          if (!(lock instanceof RReadWriteLock)) {
            return proxy.apply(lock, method.getReturnType());
          }
          return Forwarder.of(
              method.getReturnType(),
              lock,
              side -> true,
              (side, none) ->
                  proxy.apply(
                      RReadWriteLock.class.getMethod(side.getName()).invoke(lock),
                      side.getReturnType()));
        });
  }

  private Object plainLock(Method method, Object[] arguments) throws Throwable {
    Object first = arguments.length == 1 ? arguments[0] : null;
    if (first instanceof RLockReactive[]) {
      return multiLockOf((RLockReactive[]) first, RLockReactive::getName);
    } else if (first instanceof RLockRx[]) {
      return multiLockOf((RLockRx[]) first, RLockRx::getName);
    }
    try {
      return divert(
          RedissonClient.class.getMethod(method.getName(), method.getParameterTypes()), arguments);
    } catch (NoSuchMethodException unknown) {
      throw Forwarder.refusal(method);
    }
  }

  /** Redisson too takes these as plain locks. One that a map gave must stay Redisson's. */
  private <T> RLock multiLockOf(T[] parts, Function<T, String> name) {
    return locks.multiLock(
        Stream.of(parts)
            .map(
                part -> {
                  RLock old = redisson.getLock(name.apply(part));
                  return RedissonFacade.isFacade(part) ? lock(old, false, true) : old;
                })
            .toArray(RLock[]::new));
  }
}
