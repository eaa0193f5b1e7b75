package tests

import (
	"context"
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	original "github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"

	"holdfast.invalid/holdfast/redsync"
)

type mutex interface {
	Name() string
	Value() string
	Until() time.Time
	Lock() error
	LockContext(context.Context) error
	TryLock() error
	Unlock() (bool, error)
	UnlockContext(context.Context) (bool, error)
	Extend() (bool, error)
	Valid() (bool, error)
}

func valid(m mutex) bool {
	valid, _ := m.Valid()
	return valid
}

// A library is redsync or its stand-in.
type library struct {
	newMutex        func(expiry time.Duration, tries int) mutex
	taken           func(error) bool
	failed, expired error
}

// onBoth holds the real redsync to the same scenario, so the scenario cannot assume anything false of it.
func onBoth(t *testing.T, scenario func(*rig, library)) {
	t.Parallel()
	const delay = 10 * time.Millisecond
	t.Run("redsync", func(t *testing.T) {
		r := start(t)
		scenario(r, library{
			func(expiry time.Duration, tries int) mutex {
				return original.New(goredis.NewPool(r.rdb)).NewMutex("k", original.WithExpiry(expiry),
					original.WithTries(tries), original.WithRetryDelay(delay), original.WithTimeoutFactor(0.5))
			},
			func(err error) bool { return errors.As(err, new(*original.ErrTaken)) },
			original.ErrFailed, original.ErrLockAlreadyExpired,
		})
	})
	t.Run("holdfast", func(t *testing.T) {
		r := start(t)
		scenario(r, library{
			func(expiry time.Duration, tries int) mutex {
				return redsync.New(r.locks).NewMutex("k", redsync.WithExpiry(expiry), redsync.WithTries(tries), redsync.WithRetryDelay(delay))
			},
			func(err error) bool { return errors.As(err, new(*redsync.ErrTaken)) },
			redsync.ErrFailed, redsync.ErrLockAlreadyExpired,
		})
	})
}

func TestTheMutexHasEachOfRedsyncsMethods(t *testing.T) {
	ours := reflect.ValueOf(&redsync.Mutex{})
	for method, theirs := range reflect.ValueOf(&original.Mutex{}).Methods() {
		if same := ours.MethodByName(method.Name); !same.IsValid() || same.Type() != theirs.Type() {
			t.Errorf("%s is missing or differs", method.Name)
		}
	}
}

func TestAMutexLocksExtendsAndUnlocks(t *testing.T) {
	onBoth(t, func(r *rig, lib library) {
		m := lib.newMutex(time.Hour, 1)
		equal(r, m.Name() == "k" && m.Value() == "" && m.Until().IsZero() && !valid(m), true)
		r.is(failure(m.Unlock()), lib.expired)
		for range 2 {
			previous := m.Value()
			r.ok(m.Lock())
			until := m.Until()
			equal(r, m.Value() != previous && valid(m) && time.Until(until) < time.Hour, true)
			r.waitUntil("it is extended", func() bool { return must(m.Extend()) && m.Until().After(until.Add(5*time.Millisecond)) })
			equal(r, must(m.UnlockContext(r.ctx)), true)
			equal(r, valid(m), false)
			r.is(failure(m.Unlock()), lib.expired)
		}
	})
}

func TestAMutexThatIsTakenFailsOrWaits(t *testing.T) {
	onBoth(t, func(r *rig, lib library) {
		holder, patient := lib.newMutex(time.Hour, 1), lib.newMutex(time.Hour, math.MaxInt)
		r.ok(holder.Lock())
		equal(r, lib.taken(patient.TryLock()), true)
		equal(r, lib.taken(lib.newMutex(time.Hour, 3).Lock()), true)
		equal(r, lib.taken(holder.Lock()), true)
		equal(r, lib.newMutex(time.Hour, 0).Lock(), lib.failed)

		wait := inBackground(patient.Lock)
		ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
		defer cancel()
		equal(r, lib.newMutex(time.Hour, math.MaxInt).LockContext(ctx), lib.failed)
		equal(r, must(holder.Unlock()), true)
		r.ok(wait())
	})
}

func TestAMutexThatIsNotExtendedExpires(t *testing.T) {
	onBoth(t, func(r *rig, lib library) {
		m := lib.newMutex(time.Second, math.MaxInt)
		r.ok(m.Lock())
		r.waitUntil("it has expired", func() bool { return !r.held("k") })
		equal(r, time.Now().After(m.Until()), true)
		extended, err := m.Extend()
		equal(r, !extended && lib.taken(err), true)
		valid, err := m.Valid()
		equal(r, !valid && lib.taken(err), true)
		r.is(failure(m.Unlock()), lib.expired)
	})
}
