package io.holdfast.redisson;

import java.util.concurrent.ExecutorService;
import org.redisson.api.RScheduledExecutorService;
import org.redisson.api.RedissonClient;
import org.redisson.api.WorkerOptions;
import org.redisson.executor.TasksInjector;
import org.redisson.misc.Injector;

/** Redisson would give an executor's tasks its real client, whose locks do not exclude ours. */
final class Workers {
  private Workers() {}

  /** Its workers put the facade in each task's {@code @RInject} field. */
  static RScheduledExecutorService giving(RedissonClient facade, RScheduledExecutorService real) {
    return Forwarder.of(
        RScheduledExecutorService.class,
        real,
        method -> method.getName().equals("registerWorkers"),
        (method, arguments) -> {
          WorkerOptions options = optionsIn(arguments);
          TasksInjector given = options.getTasksInjector();
          real.registerWorkers(options.tasksInjector(task -> inject(facade, given, task)));
          return null;
        });
  }

  private static WorkerOptions optionsIn(Object[] arguments) {
    if (arguments[0] instanceof WorkerOptions) {
      return (WorkerOptions) arguments[0];
    }
    return WorkerOptions.defaults()
        .workers((Integer) arguments[0])
        .executorService(arguments.length > 1 ? (ExecutorService) arguments[1] : null);
  }

  private static void inject(RedissonClient facade, TasksInjector given, Object task) {
    // Its own tasks, for map-reduce, cast their client.
    if (!task.getClass().getName().startsWith("org.redisson.")) {
      Injector.inject(task, facade);
    }
    if (given != null) {
      given.inject(task);
    }
  }
}
