package io.holdfast.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.util.HashMap;
import java.util.Map;

/** The process of holdfast-testbed, which stops all that it has started when its input ends. */
final class Orders {
  private static final Gson GSON = new Gson();

  private final Process process;
  private final Writer input;
  private final BufferedReader output;

  Orders() {
    String program =
        requireNonNull(System.getenv("HOLDFAST_TESTBED"), "HOLDFAST_TESTBED is not set");
    try {
      process = new ProcessBuilder(program).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    input = process.outputWriter(UTF_8);
    output = process.inputReader(UTF_8);
  }

  synchronized JsonObject give(String op, Object... namesAndValues) {
    Map<Object, Object> order = new HashMap<>(Map.of("op", op));
    for (int at = 0; at < namesAndValues.length; at += 2) {
      order.put(namesAndValues[at], namesAndValues[at + 1]);
    }
    try {
      input.write(GSON.toJson(order) + "\n");
      input.flush();
      JsonObject reply = JsonParser.parseString(output.readLine()).getAsJsonObject();
      if (reply.has("error")) {
        throw new AssertionError(order + " failed: " + reply.get("error"));
      }
      return reply;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  void end() {
    try {
      input.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    process.onExit().join();
  }
}
