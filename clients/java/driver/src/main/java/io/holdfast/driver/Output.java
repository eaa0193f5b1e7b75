package io.holdfast.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import io.holdfast.LockListener;
import io.holdfast.LockLostException;
import java.io.PrintStream;
import java.time.Duration;
import java.util.List;

/** Writes replies and events. */
final class Output implements LockListener {
  private final PrintStream out = new PrintStream(System.out, true, UTF_8);

  static JsonObject fields(Object... namesAndValues) {
    JsonObject object = new JsonObject();
    for (int at = 0; at < namesAndValues.length; at += 2) {
      object.add((String) namesAndValues[at], json(namesAndValues[at + 1]));
    }
    return object;
  }

  /** Gson's own way to do this takes long to load, and every scenario starts a driver. */
  private static JsonElement json(Object value) {
    if (value instanceof List<?> items) {
      JsonArray array = new JsonArray();
      items.forEach(item -> array.add(json(item)));
      return array;
    } else if (value instanceof String text) {
      return new JsonPrimitive(text);
    }
    return JsonParser.parseString(String.valueOf(value));
  }

  static long micros(long nanoTime) {
    return nanoTime / 1000;
  }

  void write(JsonObject line) {
    line.addProperty("at_us", micros(System.nanoTime()));
    out.println(line);
  }

  @Override
  public void onWait(List<String> keys, String owner, Duration waited, boolean granted) {
    write(fields("event", "wait", "keys", keys, "owner", owner));
  }

  @Override
  public void onHold(List<String> keys, String owner, Duration held) {
    write(fields("event", "hold", "keys", keys, "owner", owner));
  }

  @Override
  public void onLoss(List<String> keys, String owner, LockLostException.Reason reason) {
    write(fields("event", "loss", "keys", keys, "owner", owner));
  }

  @Override
  public void onResend(List<String> keys, String owner, String code) {
    write(fields("event", "resend", "keys", keys, "owner", owner, "cause", code));
  }
}
