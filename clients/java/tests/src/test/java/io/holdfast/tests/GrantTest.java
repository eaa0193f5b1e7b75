package io.holdfast.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.holdfast.Grant;
import io.holdfast.Holder;
import io.holdfast.Holdfast;
import io.holdfast.LockBusyException;
import io.holdfast.LockLostException;
import io.holdfast.LockLostException.Reason;
import io.holdfast.NamedLock;
import io.holdfast.testing.Await;
import java.time.Duration;
import java.util.concurrent.CancellationException;

class GrantTest extends Rig {
  @OnBoth
  void holdsUntilClosed(Library library) throws Exception {
    Holdfast client = client(library);
    NamedLock lock = client.lock(KEY);
    long first;
    try (Grant grant = lock.acquire(LONG)) {
      first = grant.token();
      assertThat((Long) server.call("LOCK.CHECK", KEY, first)).isPositive();
      assertThat(client.info(KEY).holders()).map(Holder::owner).containsExactly(grant.owner());
      assertThat(lock.tryAcquire()).isEmpty();
      assertThatThrownBy(() -> lock.acquire(Duration.ofMillis(20)))
          .isInstanceOf(LockBusyException.class);
    }
    assertThat(server.exists(KEY)).isFalse();
    assertThat(lock.acquire().token()).isGreaterThan(first);
  }

  @OnBoth
  void closesTwiceButReleasesOnce(Library library) throws Exception {
    Grant grant = client(library).lock(KEY).acquire();
    grant.release();
    grant.close();
    assertThat(grant.isHeld()).isFalse();
    assertThat(grant.remaining()).isZero();
    assertThatIllegalStateException().isThrownBy(grant::release);
    assertThatThrownBy(grant.lost()::join).hasCauseInstanceOf(CancellationException.class);
    assertThat(server.calls("lock.release")).isOne();
  }

  @OnBoth
  void isRenewedUntilItIsBrokenAndThenReportsTheLoss(Library library) throws Exception {
    Holdfast client = client(library);
    Grant grant = client.lock(KEY).lease(Duration.ofSeconds(3)).acquire();
    Await.until("it is renewed", () -> server.calls("lock.renew") > 0);
    assertThat(client.breakLock(KEY)).isTrue();
    assertThat(grant.lost().join().reason()).isEqualTo(Reason.NOT_HELD);
    assertThat(grant.isHeld()).isFalse();
    assertThatThrownBy(grant::close).isInstanceOf(LockLostException.class);
    assertThat(client.breakLock(KEY)).isFalse();
  }
}
