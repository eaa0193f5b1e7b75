import java.nio.charset.StandardCharsets;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.commands.ProtocolCommand;

/** Checks the RedisLock that needs only the JDK, with Jedis to send its commands. */
final class Main {
  public static void main(String[] unused) {
    JedisPool pool = new JedisPool(RedisLockCheck.URL);
    RedisLock.Commands commands =
        (command, arguments) -> {
          ProtocolCommand name = () -> command.getBytes(StandardCharsets.UTF_8);
          try (Jedis jedis = pool.getResource()) {
            // The blocking form lifts the socket timeout, which would cut a wait short.
            return command.equals("LOCK.ACQUIRE")
                ? jedis.sendBlockingCommand(name, arguments)
                : jedis.sendCommand(name, arguments);
          }
        };
    RedisLockCheck.keepsItsPromises(
        (key, timeout, lease) -> new RedisLock(commands, key, timeout, lease));
    resentCallsCountOnce(commands);
    unansweredAcquireLeavesNothing(commands);
    System.out.println("all kept");
  }

  private static void resentCallsCountOnce(RedisLock.Commands commands) {
    RedisLock.Commands twice =
        (command, arguments) -> {
          commands.send(command, arguments);
          return commands.send(command, arguments);
        };
    RedisLock lock = new RedisLock(twice, "resent");
    assert lock.acquire() && lock.acquire() && lock.release();
    assert RedisLockCheck.exists("resent") && lock.isLocked();
    lock.release();
    assert !RedisLockCheck.exists("resent");
  }

  private static void unansweredAcquireLeavesNothing(RedisLock.Commands commands) {
    RedisLock.Commands deaf =
        (command, arguments) -> {
          commands.send(command, arguments);
          throw new IllegalStateException("timed out");
        };
    RedisLock lock = new RedisLock(deaf, "deaf");
    assert RedisLockCheck.throwsA(IllegalStateException.class, lock::acquire);
    assert !RedisLockCheck.exists("deaf");
  }
}
