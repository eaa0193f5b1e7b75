package tests

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"holdfast.invalid/holdfast"
)

func (r *rig) mentions(err error, text string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.Fatalf("%v does not mention %q", err, text)
	}
}

func TestABadOptionIsNamedAndTakesNothing(t *testing.T) {
	r := start(t)
	for text, options := range map[string][]holdfast.Option{
		"Lease must be from 1ms to 366 days, not 30ns": {holdfast.Lease(30)},
		"Lease must be from 1ms to 366 days, not 0s":   {holdfast.Lease(0)},
		"MinHold":   {holdfast.MinHold(400 * 24 * time.Hour)},
		"MaxHold":   {holdfast.MaxHold(-time.Second)},
		"Ephemeral": {holdfast.Ephemeral(3), holdfast.Lease(time.Second)},
		"3 of 2":    {holdfast.Permits(3, 2)},
		"0 of 2":    {holdfast.Permits(0, 2)},
		"Also":      {holdfast.Permits(1, 2), holdfast.Also("j")},
	} {
		err := failure(r.locks.Lock(r.ctx, "k", options...))
		r.is(err, holdfast.ErrInvalid)
		r.mentions(err, text)
	}
	equal(r, r.stat("lock_grants"), 0)
}

func TestABadClientIsRefused(t *testing.T) {
	r := start(t)
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	r.mentions(failure(holdfast.New(ring, nil)), "not *redis.Ring")
	r.is(failure(holdfast.New(nil, nil)), holdfast.ErrInvalid)
	r.is(failure(holdfast.New(r.rdb, &holdfast.Config{Timeout: -1})), holdfast.ErrInvalid)
	r.is(failure(holdfast.NewSentinel(&redis.FailoverOptions{MasterName: "locks"}, nil)), holdfast.ErrInvalid)
}

func TestARefusalWrapsTheServersError(t *testing.T) {
	r := start(t)
	r.ok(r.rdb.Set(r.ctx, "k", "text", 0).Err())
	equal(r, redis.HasErrorPrefix(failure(r.locks.Lock(r.ctx, "k")), "WRONGTYPE"), true)
}

func TestALeaseTooShortToUseFailsInsteadOfSpinning(t *testing.T) {
	r := start(t)
	r.mentions(failure(r.locks.Lock(r.ctx, "k", holdfast.Lease(time.Millisecond))), "the lease was over")
}

func TestASilentServerIsUnavailableAndNotTheCallersDeadline(t *testing.T) {
	r := start(t)
	locks := r.client(r.rdb, holdfast.Config{Timeout: time.Millisecond})
	r.order(order{"op": "pause", "port": r.server.Port})
	defer r.order(order{"op": "resume", "port": r.server.Port})
	err := failure(locks.TryLock(r.ctx, "k"))
	r.is(err, holdfast.ErrUnavailable)
	equal(r, errors.Is(err, context.DeadlineExceeded), false)
}

func TestResendsAndLossesAreWarningsWithTheirKeys(t *testing.T) {
	r := start(t)
	const key = "two\nlines %s"
	reader, writer := io.Pipe()
	defer reader.Close()
	locks := r.client(r.rdb, holdfast.Config{Logger: slog.New(slog.NewJSONHandler(writer, nil))})
	records := json.NewDecoder(reader)
	expect := func(message, cause string) {
		var record struct {
			Level, Msg, Cause string
			Keys              [1]string
		}
		r.ok(records.Decode(&record))
		equal(r, [4]string{record.Level, record.Msg, record.Cause, record.Keys[0]}, [4]string{"WARN", message, cause, key})
	}

	r.ok(r.rdb.ConfigSet(r.ctx, "min-replicas-to-write", "1").Err())
	work := inBackground(func() error {
		return locks.Do(r.ctx, key, func(ctx context.Context, _ *holdfast.Grant) error { return r.rdb.Del(ctx, key).Err() })
	})
	expect("holdfast: resending", "NOREPLICAS")
	r.ok(r.rdb.ConfigSet(r.ctx, "min-replicas-to-write", "0").Err())
	expect("holdfast: lost a lock", "")
	r.is(work(), holdfast.ErrLost)
}
