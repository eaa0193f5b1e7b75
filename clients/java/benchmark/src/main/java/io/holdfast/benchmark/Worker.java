package io.holdfast.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import org.redisson.api.RLock;

/** One client process. It reads an order from each line, and replies with its threads' tallies. */
public final class Worker {
  private static final VarHandle INT =
      MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());

  /** The times are on the monotonic clock, which all the processes share. */
  record Order(Contender contender, String url, Load load, long start, long end) {}

  /** A thread that still waits at the end is served too, which {@code grants} leaves out. */
  record Tally(long grants, long longestWaitNanos) {}

  private final Map<Contender, Function<String, RLock>> clients = new EnumMap<>(Contender.class);
  private final ExecutorService threads = Executors.newCachedThreadPool();

  /** The number of threads under the contended lock, in memory that all the processes map. */
  private final ByteBuffer inside;

  private Worker(Path shared) throws IOException {
    try (FileChannel file = FileChannel.open(shared, READ, WRITE)) {
      inside = file.map(FileChannel.MapMode.READ_WRITE, 0, Integer.BYTES);
    }
  }

  public static void main(String[] arguments) throws IOException {
    // The clients' threads would keep the process alive.
    Thread.currentThread()
        .setUncaughtExceptionHandler(
            (thread, failure) -> {
              thread.getThreadGroup().uncaughtException(thread, failure);
              System.exit(1);
            });
    Worker worker = new Worker(Path.of(arguments[0]));
    Gson json = new Gson();
    new BufferedReader(new InputStreamReader(System.in, UTF_8))
        .lines()
        .map(line -> json.toJson(worker.obey(json.fromJson(line, Order.class))))
        .forEach(System.out::println);
    System.exit(0);
  }

  private List<Tally> obey(Order order) {
    Function<String, RLock> client =
        clients.computeIfAbsent(order.contender, contender -> contender.connect(order.url));
    List<CompletableFuture<Tally>> tallies = new ArrayList<>();
    for (int thread = 0; thread < order.load.threads(); thread++) {
      String name = order.load.oneKey() ? "all" : ProcessHandle.current().pid() + "." + thread;
      RLock lock = client.apply(order.contender + ":" + name);
      tallies.add(CompletableFuture.supplyAsync(() -> work(lock, order), threads));
    }
    return tallies.stream().map(CompletableFuture::join).toList();
  }

  // A failure ends the process, and the run.
  @SuppressWarnings("LockNotBeforeTry")
  private Tally work(RLock lock, Order order) {
    long grants = 0;
    long longestWait = 0;
    sleepUntil(order.start);
    for (long asked = System.nanoTime(); asked < order.end; asked = System.nanoTime()) {
      lock.lock();
      long granted = System.nanoTime();
      if (order.load.oneKey() && !INT.compareAndSet(inside, 0, 0, 1)) {
        throw new IllegalStateException(order.contender.title + " let two threads in");
      }
      sleepUntil(granted + MILLISECONDS.toNanos(order.load.holdMillis()));
      INT.setVolatile(inside, 0, 0);
      lock.unlock();
      grants += granted < order.end ? 1 : 0;
      longestWait = Math.max(longestWait, granted - asked);
    }
    return new Tally(grants, longestWait);
  }

  private static void sleepUntil(long time) {
    while (System.nanoTime() < time) {
      LockSupport.parkNanos(time - System.nanoTime());
    }
  }
}
