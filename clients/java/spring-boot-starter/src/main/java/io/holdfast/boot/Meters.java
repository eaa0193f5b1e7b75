package io.holdfast.boot;

import io.holdfast.LockListener;
import io.holdfast.LockLostException;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.List;
import java.util.Locale;

/** Micrometer's meters. No tag has a lock's name, since there is no bound on those. */
final class Meters implements LockListener {
  private final MeterRegistry registry;
  private final Timer granted;
  private final Timer notGranted;
  private final Timer holds;

  private Meters(MeterRegistry registry) {
    this.registry = registry;
    granted = registry.timer("holdfast.waits", "granted", "true");
    notGranted = registry.timer("holdfast.waits", "granted", "false");
    holds = registry.timer("holdfast.holds");
  }

  static void bind(Clients clients, MeterRegistry registry) {
    Gauge.builder("holdfast.held", clients, Clients::heldCount).register(registry);
    clients.listeners.add(new Meters(registry));
  }

  @Override
  public void onWait(List<String> keys, String owner, Duration waited, boolean isGranted) {
    (isGranted ? granted : notGranted).record(waited);
  }

  @Override
  public void onHold(List<String> keys, String owner, Duration held) {
    holds.record(held);
  }

  @Override
  public void onLoss(List<String> keys, String owner, LockLostException.Reason reason) {
    registry
        .counter("holdfast.losses", "reason", reason.name().toLowerCase(Locale.ROOT))
        .increment();
  }

  /** Only a few codes lead to a resend. */
  @Override
  public void onResend(List<String> keys, String owner, String code) {
    registry.counter("holdfast.resends", "code", code == null ? "none" : code).increment();
  }
}
