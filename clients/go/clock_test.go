package holdfast

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
)

// These need no server. The tests that do are in tests/, a module of its own.

func grantForAnHour(t *testing.T) (grant *Grant, wallClockAhead *atomic.Int64) {
	client, err := NewSentinel(&redis.FailoverOptions{MasterName: "unused", SentinelAddrs: []string{"never dialled"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	wallClockAhead = new(atomic.Int64)
	client.wallClock = func() time.Time { return time.Now().Add(time.Duration(wallClockAhead.Load())) }
	terms, _ := newTerms("k", []Option{ManualRenewal()})
	a := &acquisition{call: client.newCall(0), terms: terms}
	return newGrant(t.Context(), a, []int64{1}, lease{time.Now(), time.Hour}), wallClockAhead
}

func TestAHolderHearsWithinASecondThatASuspendOutlastedItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		grant, wallClockAhead := grantForAnHour(t)
		ctx, woke := grant.Context(), time.Now()
		wallClockAhead.Store(int64(time.Hour))
		<-ctx.Done()
		if took, cause := time.Since(woke), context.Cause(ctx); took > time.Second || !errors.Is(cause, ErrLost) {
			t.Fatal(took, cause)
		}
	})
}

func TestAWallClockThatIsSetBackLengthensNoLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		grant, wallClockAhead := grantForAnHour(t)
		granted := time.Now()
		wallClockAhead.Store(int64(-time.Hour))
		<-grant.Context().Done()
		if held := time.Since(granted); held != 54*time.Minute {
			t.Fatal(held)
		}
	})
}
