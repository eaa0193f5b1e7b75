package io.holdfast;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.StringJoiner;

/** A grant as text, in the form that every Holdfast client reads. */
final class ExportedGrant {
  private static final String VERSION = "holdfast1";

  final Duration lease;
  final Owner owner;

  ExportedGrant(Duration lease, Owner owner) {
    this.lease = lease;
    this.owner = owner;
  }

  static ExportedGrant parse(String text) {
    String[] fields = requireNonNull(text, "the exported grant").strip().split(":", -1);
    if (fields.length < 5 || fields.length % 2 == 0 || !fields[0].equals(VERSION)) {
      throw new IllegalArgumentException("the text is not an exported grant");
    }
    try {
      List<String> keys = new ArrayList<>();
      List<Long> tokens = new ArrayList<>();
      for (int at = 3; at < fields.length; at += 2) {
        keys.add(decode(fields[at]));
        tokens.add(Long.parseLong(fields[at + 1]));
      }
      Owner owner = new Owner(NamedLock.checked(keys), decode(fields[2]), List.copyOf(tokens));
      return new ExportedGrant(Duration.ofMillis(Long.parseLong(fields[1])), owner);
    } catch (IllegalArgumentException | IOException e) {
      throw new IllegalArgumentException("the text is not an exported grant with UTF-8 names", e);
    }
  }

  String toText() {
    StringJoiner text = new StringJoiner(":");
    text.add(VERSION).add(Clock.millis(lease.toNanos())).add(encode(owner.name));
    for (int at = 0; at < owner.keys.size(); at++) {
      text.add(encode(owner.keys.get(at))).add(owner.tokens.get(at).toString());
    }
    return text.toString();
  }

  private static String encode(String name) {
    return Base64.getUrlEncoder().withoutPadding().encodeToString(name.getBytes(UTF_8));
  }

  private static String decode(String field) throws IOException {
    return UTF_8
        .newDecoder()
        .decode(ByteBuffer.wrap(Base64.getUrlDecoder().decode(field)))
        .toString();
  }
}
