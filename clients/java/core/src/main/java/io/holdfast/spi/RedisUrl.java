package io.holdfast.spi;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.IOException;
import java.net.URLDecoder;
import java.nio.charset.CharacterCodingException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A URL, read as every Holdfast client reads it. The libraries differ, and skip what they do not
 * know: one that skipped {@code ?db=2} would take another lock. No error shows any part of it.
 */
public final class RedisUrl {
  private static final Pattern FORM =
      Pattern.compile(
          "(?is)(?:(?<server>rediss?|valkeys?)|(?<sentinel>(?:rediss?-)?sentinel)"
              + "|(?<unix>(?:redis\\+|valkey\\+)?unix|redis[+-]socket))://"
              + "(?:(?<login>[^/?#]*)@)?(?<hosts>[^/?#]*)"
              + "(?<rest>(?<path>[^?#]*)\\??(?<query>[^#]*)#?(?<fragment>.*))");
  private static final Pattern HOST =
      Pattern.compile("(?:\\[(?<ipv6>[\\p{XDigit}:.]+)]|(?<name>[\\w.-]*))(?::(?<port>[^,]*))?");

  /** They have no effect on locks, or ask for the checks that are always made. */
  private static final Pattern HARMLESS =
      Pattern.compile(
          "(?is)(timeout|client_?name|socket_(timeout|connect_timeout|keepalive)|retry_on_timeout"
              + "|health_check_interval|max_connections|decode_responses)=.*|protocol=(resp)?[23]"
              + "|ssl_cert_reqs=(cert_)?required|ssl_check_hostname=true|verifyPeer=(full|true)");

  private static final String ENCODE = "; percent-encode any / ? # & @ or % in its password";
  private static final long LOGIN_TIMEOUT = SECONDS.toNanos(10);

  private final List<String> addresses = new ArrayList<>();

  /** By the word for several of them. Nothing here is empty. */
  private final Map<String, String> settings = new HashMap<>();

  private boolean isUnix;
  private boolean hasSentinels;

  /** Throws {@link IllegalArgumentException} for any part that it cannot honour. */
  public RedisUrl(String url) {
    for (String part :
        requireNonNull(url, "the URL").strip().split("(?i)\\s*;\\s*(?=sentinel://)", -1)) {
      read(part);
    }
    require(!hasSentinels || settings.containsKey("names"), "must end in the primary's #NAME");
  }

  private void read(String url) {
    Matcher parts = FORM.matcher(url);
    require(parts.matches(), "must start with redis://, rediss://, unix:// or redis-sentinel://");
    isUnix = parts.group("unix") != null;
    hasSentinels = parts.group("sentinel") != null;
    set("schemes", url.substring(0, url.indexOf(':')).toLowerCase(Locale.ROOT));
    String login = parts.group("login");
    boolean isBarePath = isUnix && login == null && parts.group("hosts").isEmpty();
    require(isBarePath || !parts.group("rest").contains("@"), "has a stray @" + ENCODE);
    String name = parts.group("fragment");
    require(hasSentinels ? name.matches("[^#&=]*") : !url.contains("#"), "has a stray #" + ENCODE);
    set("names", decode(name));
    if (login != null) {
      int colon = login.indexOf(':');
      set("users", decode(login.substring(0, Math.max(colon, 0))));
      set("passwords", decode(login.substring(colon + 1)));
    }
    String path = parts.group("path");
    if (isUnix) {
      require(parts.group("hosts").isEmpty() && path.length() > 1, "needs a path, and no host");
      addresses.add(decode(path));
    } else {
      for (String host : parts.group("hosts").split(",", hasSentinels ? -1 : 1)) {
        require(!host.isEmpty() || parts.group("hosts").isEmpty(), "has an empty host in its list");
        readHost(host);
      }
      if (path.length() > 1) {
        readDatabase(path.replaceAll("^/|/$", ""));
      }
    }
    for (String parameter : parts.group("query").split("&", -1)) {
      if (!parameter.isEmpty() && !HARMLESS.matcher(parameter).matches()) {
        String[] sides = parameter.split("=", 2);
        readParameter(sides.length == 2 ? sides[0] : "", decode(sides[sides.length - 1]));
      }
    }
  }

  private void readHost(String text) {
    Matcher parts = HOST.matcher(text);
    require(parts.matches(), "has a bad host, or has several without being for Sentinels");
    String host = parts.group(parts.group("ipv6") == null ? "name" : "ipv6");
    String digits = parts.group("port");
    int port = hasSentinels ? 26379 : 6379;
    if (digits != null && !digits.isEmpty()) {
      port = digits.matches("\\d{1,5}") ? Integer.parseInt(digits) : 0;
    }
    require(port >= 1 && port <= 65535, "needs a port from 1 to 65535");
    addresses.add((host.isEmpty() ? "localhost" : host) + ":" + port);
  }

  private void readDatabase(String digits) {
    require(digits.matches("\\d{1,9}"), "needs a database that is a number from 0");
    set("databases", Integer.valueOf(digits).toString());
  }

  private void readParameter(String name, String value) {
    if (name.matches("(?i)db|database|virtual_host")) {
      readDatabase(value);
    } else if (name.matches("(?i)user(name)?")) {
      set("users", value);
    } else if (name.matches("(?i)pass(word)?")) {
      set("passwords", value);
    } else if (hasSentinels && name.matches("(?i)master_name|sentinelMasterId")) {
      set("names", value);
    } else if (hasSentinels && name.equalsIgnoreCase("sentinel_username")) {
      set("users for Sentinels", value);
    } else if (hasSentinels && name.equalsIgnoreCase("sentinel_password")) {
      set("passwords for Sentinels", value);
    } else {
      require(!name.equalsIgnoreCase("protocol"), "needs a protocol of 2 or 3");
      require(false, "has a parameter that cannot be honoured" + ENCODE);
    }
  }

  private void set(String what, String value) {
    boolean agrees = value.isEmpty() || settings.computeIfAbsent(what, it -> value).equals(value);
    require(agrees, "has two " + what);
  }

  private static void require(boolean condition, String problem) {
    if (!condition) {
      throw new IllegalArgumentException("the URL " + problem);
    }
  }

  /** A + and a stray % stay as they are. */
  private static String decode(String text) {
    String escaped = text.replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B");
    String bytes = URLDecoder.decode(new String(escaped.getBytes(UTF_8), ISO_8859_1), ISO_8859_1);
    try {
      return UTF_8.newDecoder().decode(ISO_8859_1.encode(bytes)).toString();
    } catch (CharacterCodingException e) {
      throw new IllegalArgumentException("the URL does not decode to UTF-8" + ENCODE, e);
    }
  }

  /** Adds a login that was given beside the URL. Either part may be null. */
  public void addLogin(String user, String password) {
    set("users", Objects.toString(user, ""));
    set("passwords", Objects.toString(password, ""));
  }

  public boolean usesTls() {
    return settings.get("schemes").matches("rediss.*|valkeys");
  }

  /** The path of the Unix socket, or null. */
  public String socket() {
    return isUnix ? addresses.get(0) : null;
  }

  /**
   * The dialer must only open the socket and do TLS. The login is done here, so that it is the same
   * on every library, and so that a Sentinel gets it only if it asks.
   */
  public Deployment deployment(Deployment.Dialer bare) {
    Deployment.Dialer servers = address -> prepare(bare.open(address), address, false);
    return hasSentinels
        ? new Deployment(
            addresses, it -> prepare(bare.open(it), it, true), settings.get("names"), servers)
        : new Deployment(addresses, false, servers);
  }

  private Connection prepare(Connection connection, String address, boolean isSentinel)
      throws IOException {
    try {
      if (isSentinel && settings.containsKey("passwords for Sentinels")) {
        logIn(connection, " for Sentinels");
      } else if (!isSentinel || hello(connection).contains("NOAUTH")) {
        logIn(connection, "");
      }
      if (!isSentinel && !settings.getOrDefault("databases", "0").equals("0")) {
        connection.call(List.of("SELECT", settings.get("databases")), LOGIN_TIMEOUT);
      }
      return connection;
    } catch (IOException e) {
      try {
        // A Sentinel that has no password refuses a server's login.
        boolean isMisplaced =
            !isSentinel && e instanceof ErrorReply && hello(connection).contains("sentinel");
        throw isMisplaced ? ErrorReply.atSentinel(address) : e;
      } finally {
        connection.close();
      }
    }
  }

  /** What the server says of itself, or the code of its error. */
  private static List<?> hello(Connection connection) throws IOException {
    try {
      return (List<?>) connection.call(List.of("HELLO"), LOGIN_TIMEOUT);
    } catch (ErrorReply e) {
      return List.of(ErrorReply.codeOf(e));
    }
  }

  private void logIn(Connection connection, String whose) throws IOException {
    String user = settings.get("users" + whose);
    String password = settings.getOrDefault("passwords" + whose, "");
    if (user != null) {
      connection.call(List.of("AUTH", user, password), LOGIN_TIMEOUT);
    } else if (!password.isEmpty()) {
      connection.call(List.of("AUTH", password), LOGIN_TIMEOUT);
    }
  }
}
