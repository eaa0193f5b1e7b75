package io.holdfast.redisson;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.function.Predicate;

/**
 * Stands in for one of Redisson's objects, whose methods differ between its versions. It takes some
 * calls, and passes the others on.
 */
final class Forwarder implements InvocationHandler {
  interface Handler {
    Object handle(Method method, Object[] arguments) throws Throwable;
  }

  final Object real;
  private final Predicate<Method> takes;
  private final Handler handler;

  private Forwarder(Object real, Predicate<Method> takes, Handler handler) {
    this.real = real;
    this.takes = takes;
    this.handler = handler;
  }

  static <T> T of(Class<T> type, Object real, Predicate<Method> takes, Handler handler) {
    Class<?>[] types = {type};
    return type.cast(
        Proxy.newProxyInstance(type.getClassLoader(), types, new Forwarder(real, takes, handler)));
  }

  /** It takes no call, and only shows that the object is ours. */
  static <T> T marking(Class<T> type, Object real) {
    return of(type, real, method -> false, null);
  }

  static Object call(Object target, Method method, Object... arguments) throws Throwable {
    try {
      return method.invoke(target, arguments);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  static RuntimeException refusal(Method method) {
    return new UnsupportedOperationException(
        "Holdfast cannot stand in for "
            + method.getDeclaringClass().getSimpleName()
            + "."
            + method.getName());
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
    if (method.getDeclaringClass() != Object.class && takes.test(method)) {
      return handler.handle(method, arguments == null ? new Object[0] : arguments);
    }
    return method.getName().equals("equals")
        ? proxy == arguments[0]
        : call(real, method, arguments);
  }
}
