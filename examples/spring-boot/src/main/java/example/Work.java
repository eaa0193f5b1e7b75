package example;

import java.time.Duration;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.event.EventListener;
import org.springframework.integration.leader.event.OnGrantedEvent;
import org.springframework.integration.leader.event.OnRevokedEvent;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** A job that runs in one instance at a time, and the leader's duties. */
@Component
public class Work {
  private final Duration reportTakes;

  Work(@Value("${report.takes}") Duration reportTakes) {
    this.reportTakes = reportTakes;
  }

  /** Every instance tries this at the same moments. */
  @Scheduled(cron = "*/3 * * * * *")
  @SchedulerLock(name = "report", lockAtLeastFor = "2s")
  public void report() throws InterruptedException {
    say("reporting");
    Thread.sleep(reportTakes.toMillis());
    say("reported");
  }

  @EventListener(OnGrantedEvent.class)
  void lead() {
    say("leading");
  }

  @EventListener(OnRevokedEvent.class)
  void follow() {
    say("following");
  }

  private static void say(String what) {
    System.out.println(what + " at " + System.currentTimeMillis());
  }
}
