package io.holdfast.testing;

import com.google.gson.JsonObject;
import java.util.stream.Stream;

/** The testkit's proxy, whose methods these are. */
public final class Proxy {
  private final Orders orders;
  private final JsonObject started;

  Proxy(Orders orders, JsonObject started) {
    this.orders = orders;
    this.started = started;
  }

  public int port() {
    return started.get("port").getAsInt();
  }

  public String url() {
    return "redis://" + Server.HOST + ":" + port();
  }

  public void stall() {
    inject("stall");
  }

  public void cut() {
    inject("cut");
  }

  public void heal() {
    inject("heal");
  }

  public void silenceConnections() {
    inject("silence_connections");
  }

  /** Drops the reply to the next request that has this word, and closes its connection. */
  public void loseReplyTo(String word) {
    inject("lose_reply_to", "word", word, "loss", "closed");
  }

  private void inject(String fault, Object... details) {
    Stream<Object> fields = Stream.of("id", started.get("id"), "fault", fault);
    orders.give("fault", Stream.concat(fields, Stream.of(details)).toArray());
  }
}
