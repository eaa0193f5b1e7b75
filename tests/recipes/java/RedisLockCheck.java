import java.time.Duration;
import java.time.Instant;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** Checks RedisLock against the server on the port given. Run it with -ea. */
final class RedisLockCheck {
  private static RedisLock.Commands redis;

  public static void main(String[] arguments) {
    redis = new SocketCommands(Integer.parseInt(arguments[0]));
    holdersTakeTurns();
    resentCallsCountOnce();
    lapsedLockIsNeverTakenBack();
    unansweredAcquireLeavesNothing();
    anotherThreadCannotReenter();
    System.out.println("all kept");
  }

  private static void holdersTakeTurns() {
    RedisLock first = new RedisLock(redis, "turns");
    final RedisLock second = new RedisLock(redis, "turns");
    assert !first.isLocked() && !first.release() && !first.renew();
    assert first.acquire() && first.isLocked();
    assert redis.send("LOCK.INFO", "turns").toString().contains(first.getUuid().toString());
    Instant expiry = first.getExpiryTime();
    assert expiry.isAfter(Instant.now()) && expiry.isBefore(Instant.now().plusSeconds(60));
    assert !second.acquire(Duration.ofMillis(200));
    assert first.renew() && first.getExpiryTime().isAfter(expiry);
    assert first.release() && !first.isLocked();
    assert second.acquire() && second.getToken() > first.getToken() && second.release();
    UUID earlier = first.getUuid();
    assert first.acquire() && !first.getUuid().equals(earlier);
  }

  private static void resentCallsCountOnce() {
    RedisLock.Commands twice =
        (command, arguments) -> {
          redis.send(command, arguments);
          return redis.send(command, arguments);
        };
    RedisLock lock = new RedisLock(twice, "resent");
    assert lock.acquire() && lock.acquire() && lock.release();
    assert exists("resent") && lock.isLocked();
    lock.release();
    assert !exists("resent");
  }

  private static void lapsedLockIsNeverTakenBack() {
    RedisLock brief = new RedisLock(redis, "lapse", Duration.ZERO, Duration.ofMillis(50));
    RedisLock next = new RedisLock(redis, "lapse");
    assert brief.acquire() && next.acquire() && next.release();
    assert !brief.isLocked() && !brief.renew();
    assert throwsA(RedisLock.LostException.class, brief::acquire);
    assert !brief.release() && !exists("lapse");
  }

  private static void unansweredAcquireLeavesNothing() {
    RedisLock.Commands deaf =
        (command, arguments) -> {
          redis.send(command, arguments);
          throw new IllegalStateException("timed out");
        };
    assert throwsA(IllegalStateException.class, new RedisLock(deaf, "deaf")::acquire);
    assert !exists("deaf");
  }

  private static void anotherThreadCannotReenter() {
    RedisLock lock = new RedisLock(redis, "threads");
    assert lock.acquire();
    Supplier<Boolean> refused = () -> throwsA(IllegalStateException.class, lock::acquire);
    assert CompletableFuture.supplyAsync(refused).join();
    assert CompletableFuture.supplyAsync(lock::renew).join();
  }

  private static boolean exists(String key) {
    return redis.send("EXISTS", key).equals(1L);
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
