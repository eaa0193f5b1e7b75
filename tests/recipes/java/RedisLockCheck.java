import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import redis.clients.jedis.Jedis;

/** What both forms of RedisLock promise. Run it with -ea. */
final class RedisLockCheck {
  interface Locks {
    RedisLock make(String key, Duration timeout, Duration lease);

    default RedisLock make(String key) {
      return make(key, Duration.ofSeconds(10), Duration.ofSeconds(60));
    }
  }

  static final String URL = System.getenv("REDIS_URL");

  private static final Jedis ONLOOKER = new Jedis(URL);

  static void keepsItsPromises(Locks locks) {
    holdersTakeTurns(locks);
    lapsedLockIsNeverTakenBack(locks);
    brokenLockIsLost(locks);
    overwrittenLockIsLost(locks);
    anotherThreadCannotReenter(locks);
  }

  private static void holdersTakeTurns(Locks locks) {
    RedisLock first = locks.make("turns");
    final RedisLock second = locks.make("turns");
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

  private static void lapsedLockIsNeverTakenBack(Locks locks) {
    RedisLock brief = locks.make("lapse", Duration.ZERO, Duration.ofSeconds(1));
    RedisLock next = locks.make("lapse");
    assert brief.acquire() && next.acquire() && next.release();
    assert !brief.isLocked() && !brief.renew();
    assert throwsA(RedisLock.LostException.class, brief::acquire);
    assert !brief.release() && !exists("lapse");
  }

  private static void brokenLockIsLost(Locks locks) {
    RedisLock lock = locks.make("broken");
    assert lock.acquire() && lock.acquire();
    send("LOCK.BREAK", "broken", "ALL");
    assert !lock.renew() && !lock.isLocked() && !lock.release() && !lock.release();
    assert lock.acquire() && lock.release();
  }

  private static void overwrittenLockIsLost(Locks locks) {
    RedisLock lock = locks.make("overwritten");
    assert lock.acquire();
    send("SET", "overwritten", "text");
    assert !lock.renew() && !lock.isLocked() && !lock.release();
  }

  private static void anotherThreadCannotReenter(Locks locks) {
    RedisLock lock = locks.make("threads");
    assert lock.acquire();
    Supplier<Boolean> refused = () -> throwsA(IllegalStateException.class, lock::acquire);
    assert CompletableFuture.supplyAsync(refused).join();
    assert CompletableFuture.supplyAsync(lock::renew).join() && lock.release();
  }

  static Object send(String command, String... arguments) {
    return ONLOOKER.sendCommand(() -> command.getBytes(StandardCharsets.UTF_8), arguments);
  }

  static boolean exists(String key) {
    return send("EXISTS", key).equals(1L);
  }

  static boolean throwsA(Class<? extends RuntimeException> kind, Runnable action) {
    try {
      action.run();
      return false;
    } catch (RuntimeException failure) {
      return kind.isInstance(failure);
    }
  }
}
