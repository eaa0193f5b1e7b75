package example;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.locks.Lock;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** Uses each kind of lock, over and over, and prints when it worked under which. */
@Component
public class Orders {
  private static final long PAUSE_MILLIS = 100;

  private final RedissonClient redisson;
  private final LockRegistry<?> registry;

  Orders(RedissonClient redisson, LockRegistry<?> registry) {
    this.redisson = redisson;
    this.registry = registry;
  }

  @Scheduled(fixedDelay = PAUSE_MILLIS)
  void bill() throws InterruptedException {
    under(redisson.getLock("invoice"), "plain");
  }

  @Scheduled(fixedDelay = PAUSE_MILLIS)
  void ship() throws InterruptedException {
    under(redisson.getFairLock("dock"), "fair");
  }

  @Scheduled(fixedDelay = PAUSE_MILLIS)
  void reprice() throws InterruptedException {
    under(redisson.getReadWriteLock("catalog").writeLock(), "write");
    under(redisson.getReadWriteLock("catalog").readLock(), "read");
  }

  @Scheduled(fixedDelay = PAUSE_MILLIS)
  void archive() throws InterruptedException {
    under(registry.obtain("archive"), "registry");
  }

  @Scheduled(fixedDelay = PAUSE_MILLIS)
  void book() throws InterruptedException {
    RFencedLock lock = redisson.getFencedLock("ledger");
    long token = lock.lockAndGetToken();
    try {
      work("fenced", token);
    } finally {
      lock.unlock();
    }
  }

  @Scheduled(fixedDelay = PAUSE_MILLIS)
  void transfer() throws InterruptedException {
    RLock both = redisson.getMultiLock(redisson.getLock("from"), redisson.getLock("to"));
    if (both.tryLock(5, 30, SECONDS)) {
      try {
        work("multi", 0);
      } finally {
        both.unlock();
      }
    }
  }

  @Scheduled(fixedDelay = PAUSE_MILLIS)
  void print() throws InterruptedException {
    RPermitExpirableSemaphore printers = redisson.getPermitExpirableSemaphore("printers");
    printers.trySetPermits(1);
    String permit = printers.acquire(30, SECONDS);
    try {
      work("permit", 0);
    } finally {
      printers.release(permit);
    }
  }

  private static void under(Lock lock, String kind) throws InterruptedException {
    lock.lock();
    try {
      work(kind, 0);
    } finally {
      lock.unlock();
    }
  }

  private static void work(String kind, long token) throws InterruptedException {
    long from = System.currentTimeMillis();
    Thread.sleep(PAUSE_MILLIS);
    System.out.println(
        kind + " from " + from + " to " + System.currentTimeMillis() + " token " + token);
  }
}
