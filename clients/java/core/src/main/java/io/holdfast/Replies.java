package io.holdfast;

import static io.holdfast.spi.ErrorReply.codeOf;

import java.io.IOException;
import java.util.List;
import java.util.Set;

/** Reads replies, and tells what a failure means. */
final class Replies {
  /** What a failover, a restart, a moving slot or a slow replica causes for a while. */
  private static final Set<String> TRANSIENT =
      Set.of(
          ("ASK BUSY CLUSTERDOWN LOADING MASTERDOWN MOVED NOQUORUM NOREPLICAS READONLY TRYAGAIN"
                  + " UNBLOCKED UNCONFIRMED")
              .split(" "));

  private Replies() {}

  static List<?> list(Object reply) {
    return (List<?>) reply;
  }

  static long number(Object list, int index) {
    return (Long) list(list).get(index);
  }

  static Object field(Object map, String name) {
    List<?> entries = list(map);
    for (int at = 0; at < entries.size(); at += 2) {
      if (name.equals(entries.get(at))) {
        return entries.get(at + 1);
      }
    }
    return null;
  }

  /** Whether sending again, perhaps to another server, may cure it. */
  static boolean isTransient(IOException failure) {
    return codeOf(failure).isEmpty()
        || TRANSIENT.contains(codeOf(failure))
        || failure.getMessage().startsWith("ERR max number of clients");
  }

  static boolean showsLoss(String code) {
    return code.equals("NOTHELD") || code.equals("WRONGTYPE");
  }

  /** The later failure, but the server's own words outlast a silence. The earlier may be null. */
  static IOException moreTelling(IOException earlier, IOException later) {
    return codeOf(later).isEmpty() && !codeOf(earlier).isEmpty() ? earlier : later;
  }
}
