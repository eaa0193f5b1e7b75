import io.holdfast.Holdfast;
import io.holdfast.jedis.JedisTransport;
import redis.clients.jedis.JedisPool;

/** Checks the RedisLock that is built on the Java client, with Jedis under that. */
final class Main {
  public static void main(String[] unused) {
    JedisPool pool = new JedisPool(RedisLockCheck.URL);
    Holdfast holdfast = Holdfast.create(JedisTransport.of(pool));
    theExampleSavesWithItsToken(holdfast, "invoice");
    RedisLockCheck.keepsItsPromises(
        (key, timeout, lease) -> new RedisLock(holdfast, key, timeout, lease));
    anInterruptStaysSet(new RedisLock(holdfast, "interrupt"));
    System.out.println("all kept");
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
    assert RedisLockCheck.exists(invoice) && !RedisLockCheck.exists("invoice:42");
  }

  private static void save(String invoice, long token) {
    assert (Long) RedisLockCheck.send("LOCK.CHECK", "invoice:42", Long.toString(token)) > 0;
    RedisLockCheck.send("SET", invoice, "saved");
  }

  private static void anInterruptStaysSet(RedisLock lock) {
    Thread.currentThread().interrupt();
    assert lock.acquire() && lock.release() && Thread.interrupted();
  }
}
