package example;

import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.springframework.context.event.EventListener;
import org.springframework.integration.leader.event.OnGrantedEvent;
import org.springframework.integration.leader.event.OnRevokedEvent;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** The job and the leader's duties, which know nothing of Holdfast. */
@Component
public class Work {
  /** Every instance tries this at the same moments. */
  @Scheduled(cron = "*/3 * * * * *")
  @SchedulerLock(name = "report", lockAtLeastFor = "2s")
  public void report() {
    say("reporting");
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
