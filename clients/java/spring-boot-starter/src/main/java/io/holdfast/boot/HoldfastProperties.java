package io.holdfast.boot;

import java.time.Duration;
import java.util.Objects;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.core.env.Environment;
import org.springframework.util.StringUtils;

/** The properties under {@code holdfast}. One that is blank counts as unset. */
record HoldfastProperties(
    Take take,
    String url,
    String username,
    String password,
    String sslBundle,
    String prefix,
    Duration timeout,
    String label,
    String registryKey,
    String shedlockKey) {

  /** Which lock is taken where the application has one of its own. */
  enum Take {
    OLD,
    BOTH,
    NEW
  }

  HoldfastProperties {
    // Only this is safe beside instances that are not known.
    take = Objects.requireNonNullElse(take, Take.BOTH);
    url = or(url, null);
    username = or(username, null);
    password = StringUtils.hasLength(password) ? password : null;
    sslBundle = or(sslBundle, null);
    prefix = or(prefix, "lock:holdfast:");
    label = or(label, null);
    registryKey = or(registryKey, null);
    shedlockKey = or(shedlockKey, "job-lock:default");
    if (url == null && (username != null || password != null || sslBundle != null)) {
      throw new IllegalArgumentException(
          "holdfast.username, holdfast.password and holdfast.ssl-bundle need holdfast.url");
    }
  }

  static HoldfastProperties of(Environment environment) {
    return Binder.get(environment).bindOrCreate("holdfast", HoldfastProperties.class);
  }

  private static String or(String text, String otherwise) {
    return StringUtils.hasText(text) ? text.strip() : otherwise;
  }

  String healthKey() {
    return prefix + "health";
  }

  /** It leaves out the passwords. */
  @Override
  public String toString() {
    return "holdfast.take=" + take;
  }
}
