package io.holdfast.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Locale;

/** The conformance driver. Its argument is {@code lettuce} or {@code jedis}. */
public final class Main {
  private Main() {}

  public static void main(String[] arguments) throws IOException {
    Orders orders = new Orders(Library.valueOf(arguments[0].toUpperCase(Locale.ROOT)));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      var unused = orders.start(JsonParser.parseString(line).getAsJsonObject());
    }
    Runtime.getRuntime().halt(0);
  }
}
