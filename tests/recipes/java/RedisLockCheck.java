import io.holdfast.Holdfast;
import io.holdfast.jedis.JedisTransport;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;

/** What RedisLock promises, with Jedis under the client. Run it with -ea. */
final class RedisLockCheck {
  private static final String URL = System.getenv("REDIS_URL");
  private static final Jedis ONLOOKER = new Jedis(URL);
  private static final Holdfast HOLDFAST = Holdfast.create(JedisTransport.of(new JedisPool(URL)));

  public static void main(String[] unused) {
    theExampleSavesWithItsToken(HOLDFAST, "invoice");
    holdersTakeTurns();
    lapsedLockIsNeverTakenBack();
    brokenLockIsLost();
    overwrittenLockIsLost();
    anotherThreadCannotReenter();
    anInterruptStaysSet(newLock("interrupt"));
    System.out.println("all kept");
  }

  private static RedisLock newLock(String key) {
    return new RedisLock(HOLDFAST, key, Duration.ofSeconds(10), Duration.ofSeconds(60));
  }

  private static void theExampleSavesWithItsToken(Holdfast holdfast, String invoice) {
    RedisLock lock = new RedisLock(holdfast, "invoice:42");
    if (lock.acquire()) {
      try {
        save(invoice, lock.getToken());
      } finally {
        lock.release();
      }
    }
    assert exists(invoice) && !exists("invoice:42");
  }

  private static void save(String invoice, long token) {
    assert (Long) send("LOCK.CHECK", "invoice:42", Long.toString(token)) > 0;
    send("SET", invoice, "saved");
  }

  private static void anInterruptStaysSet(RedisLock lock) {
    Thread.currentThread().interrupt();
    assert lock.acquire() && lock.release() && Thread.interrupted();
  }

  private static void holdersTakeTurns() {
    RedisLock first = newLock("turns");
    final RedisLock second = newLock("turns");
    assert !first.isLocked() && !first.release() && !first.renew() && first.getUuid() == null;
    assert first.acquire() && first.isLocked();
    byte[] owner = (byte[]) ((List<?>) send("LOCK.OBSERVE", "turns")).get(1);
    assert new String(owner, StandardCharsets.UTF_8).endsWith(first.getUuid().toString());
    Instant expiry = first.getExpiryTime();
    assert expiry.isAfter(Instant.now()) && expiry.isBefore(Instant.now().plusSeconds(60));
    assert !second.acquire(Duration.ofMillis(200));
    assert first.renew() && first.getExpiryTime().isAfter(expiry);
    assert first.acquire() && first.release() && first.isLocked();
    assert first.release() && !first.isLocked();
    assert second.acquire() && second.getToken() > first.getToken() && second.release();
    UUID earlier = first.getUuid();
    assert first.acquire() && !first.getUuid().equals(earlier) && first.release();
  }

  private static void lapsedLockIsNeverTakenBack() {
    RedisLock brief = new RedisLock(HOLDFAST, "lapse", Duration.ZERO, Duration.ofSeconds(1));
    RedisLock next = newLock("lapse");
    assert brief.acquire() && next.acquire() && next.release();
    assert !brief.isLocked() && !brief.renew();
    assert throwsA(RedisLock.LostException.class, brief::acquire);
    assert !brief.release() && !exists("lapse");
  }

  private static void brokenLockIsLost() {
    RedisLock lock = newLock("broken");
    assert lock.acquire() && lock.acquire();
    send("LOCK.BREAK", "broken", "ALL");
    assert !lock.renew() && !lock.isLocked() && !lock.release() && !lock.release();
    assert lock.acquire() && lock.release();
  }

  private static void overwrittenLockIsLost() {
    RedisLock lock = newLock("overwritten");
    assert lock.acquire();
    send("SET", "overwritten", "text");
    assert !lock.renew() && !lock.isLocked() && !lock.release();
  }

  private static void anotherThreadCannotReenter() {
    RedisLock lock = newLock("threads");
    assert lock.acquire();
    Supplier<Boolean> refused = () -> throwsA(IllegalStateException.class, lock::acquire);
    assert CompletableFuture.supplyAsync(refused).join();
    assert CompletableFuture.supplyAsync(lock::renew).join() && lock.release();
  }

  private static Object send(String command, String... arguments) {
    return ONLOOKER.sendCommand(() -> command.getBytes(StandardCharsets.UTF_8), arguments);
  }

  private static boolean exists(String key) {
    return send("EXISTS", key).equals(1L);
  }

  private static boolean throwsA(Class<? extends RuntimeException> kind, Runnable action) {
    try {
      action.run();
      return false;
    } catch (RuntimeException failure) {
      return kind.isInstance(failure);
    }
  }
}
