package io.holdfast.internal;

import java.lang.reflect.Field;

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

  private static IllegalArgumentException unreadable(Object holder, Exception cause) {
    return new IllegalArgumentException(
        "cannot read the settings of this "
            + holder.getClass().getName()
            + "; give the transport the addresses and settings instead",
        cause);
  }
}
