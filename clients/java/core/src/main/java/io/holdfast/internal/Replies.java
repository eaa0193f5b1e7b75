package io.holdfast.internal;

import io.holdfast.spi.Channel;
import java.util.List;

/** Reads the replies that a {@link Channel} gives. */
public final class Replies {
  private Replies() {}

  public static List<?> list(Object reply) {
    return (List<?>) reply;
  }

  public static long number(Object list, int index) {
    return (Long) list(list).get(index);
  }

  public static String text(Object list, int index) {
    return (String) list(list).get(index);
  }

  public static Object field(Object map, String name) {
    List<?> entries = list(map);
    for (int at = 0; at < entries.size(); at += 2) {
      if (name.equals(entries.get(at))) {
        return entries.get(at + 1);
      }
    }
    throw new IllegalStateException("the reply has no field " + name);
  }
}
