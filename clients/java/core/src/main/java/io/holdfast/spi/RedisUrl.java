package io.holdfast.spi;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A {@code redis://} or {@code rediss://} URL, read as every Holdfast client reads it. The
 * libraries skip what they do not know, and one that skipped {@code ?db=2} would take another lock.
 */
public final class RedisUrl {
  private static final int DEFAULT_PORT = 6379;

  /** No message shows the URL, because it may hold a password. */
  private static final Pattern FORM =
      Pattern.compile(
          "(?i:redis(?<tls>s)?)://(?:(?<user>[^:@/?#]*):(?<password>[^@/?#]*)@)?"
              + "(?:\\[(?<ipv6>[\\p{XDigit}:.]+)]|(?<host>[\\w.-]+))(?::(?<port>\\d{1,5}))?"
              + "(?:/(?<path>\\d{1,9})?)?(?:\\?db=(?<db>\\d{1,9}))?");

  private final Address address;
  private final boolean tls;
  private final String user;
  private final String password;
  private final int database;

  /** Throws {@link IllegalArgumentException} for any part that it cannot honour. */
  public RedisUrl(String url) {
    Matcher parts = FORM.matcher(url);
    if (!parts.matches()) {
      throw new IllegalArgumentException(
          "a URL must be redis[s]://[[user]:password@]host[:port][/database], with the user and"
              + " password percent-encoded");
    }
    int port = number(parts.group("port"), DEFAULT_PORT);
    if (port < 1 || port > 65535) {
      throw new IllegalArgumentException("the URL's port must be from 1 to 65535");
    }
    address = new Address(Objects.toString(parts.group("host"), parts.group("ipv6")), port);
    tls = parts.group("tls") != null;
    user = decode(parts.group("user"));
    password = decode(parts.group("password"));
    database = number(parts.group("path"), number(parts.group("db"), 0));
    if (number(parts.group("db"), database) != database) {
      throw new IllegalArgumentException("the URL names two databases");
    }
  }

  private static int number(String digits, int otherwise) {
    return digits == null ? otherwise : Integer.parseInt(digits);
  }

  private static String decode(String part) {
    try {
      return part == null || part.isEmpty()
          ? null
          : URLDecoder.decode(part.replace("+", "%2B"), UTF_8);
    } catch (IllegalArgumentException quotesThePassword) {
      throw new IllegalArgumentException("a % in the URL's user or password must be written %25");
    }
  }

  public Address address() {
    return address;
  }

  public boolean usesTls() {
    return tls;
  }

  public Optional<String> user() {
    return Optional.ofNullable(user);
  }

  public Optional<String> password() {
    return Optional.ofNullable(password);
  }

  public int database() {
    return database;
  }
}
