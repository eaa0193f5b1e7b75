package io.holdfast.internal;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.List;

/** Reads the settings that Lettuce and Jedis keep in fields without getters. */
public final class Settings {
  private Settings() {}

  /** The value of the named field, which may be private or inherited. */
  public static <T> T read(Object holder, String name, Class<T> type) {
    for (Class<?> at = holder.getClass(); at != null; at = at.getSuperclass()) {
      for (Field field : at.getDeclaredFields()) {
        if (field.getName().equals(name) && field.trySetAccessible()) {
          try {
            return type.cast(field.get(holder));
          } catch (IllegalAccessException | ClassCastException e) {
            throw unreadable(holder, e);
          }
        }
      }
    }
    throw unreadable(holder, new NoSuchFieldException(name));
  }

  /**
   * A lock's connections are made from the holder's settings, so they skip a subclass's checks.
   * This refuses one that has a method whose name matches.
   *
   * @param plain the library's own classes, of which the holder extends at least one
   */
  public static void refuseOverrides(Object holder, String names, Class<?>... plain) {
    String skipped = null;
    Class<?> at = holder.getClass();
    for (; !List.of(plain).contains(at); at = at.getSuperclass()) {
      for (Method method : at.getDeclaredMethods()) {
        if (!Modifier.isPrivate(method.getModifiers()) && method.getName().matches(names)) {
          skipped = at.getName() + "." + method.getName() + "()";
        }
      }
    }
    if (skipped != null) {
      String cure = "give the transport a plain " + at.getSimpleName();
      throw new IllegalArgumentException(
          "a lock's connections would skip " + skipped + "; " + cure);
    }
  }

  private static IllegalArgumentException unreadable(Object holder, Exception cause) {
    return new IllegalArgumentException(
        "cannot read the settings of this "
            + holder.getClass().getName()
            + "; give the transport the addresses and settings instead",
        cause);
  }
}
