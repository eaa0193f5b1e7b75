package tests

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/redis/go-redis/v9"

	"holdfast.invalid/holdfast"
	"holdfast.invalid/holdfast/cron"
	"holdfast.invalid/holdfast/redsync"
)

// The examples of docs/go.md. tests/manual checks that the page has the same text.

func firstLock(ctx context.Context, address string) error {
	rdb := redis.NewClient(&redis.Options{Addr: address})
	locks, err := holdfast.New(rdb, nil)
	if err != nil {
		return err
	}
	defer locks.Close()

	grant, err := locks.Lock(ctx, "invoice:42")
	if err != nil {
		return err
	}
	defer grant.Unlock()
	fmt.Println("fencing token", grant.Token())
	return nil
}

func TestTheManualsFirstLock(t *testing.T) {
	r := start(t)
	r.ok(firstLock(r.ctx, r.addr))
	equal(r, r.stat("lock_grants"), 1)
	equal(r, r.held("invoice:42"), false)
}

func TestTheManualsDo(t *testing.T) {
	r := start(t)
	ctx, locks := r.ctx, r.locks
	train := func(ctx context.Context, token int64) error {
		r.is(failure(locks.TryLock(ctx, "gpus", holdfast.Permits(7, 8))), holdfast.ErrBusy)
		equal(r, must(r.rdb.Do(ctx, "LOCK.CHECK", "gpus", token).Int()) > 0, true)
		return nil
	}
	err := locks.Do(ctx, "gpus", func(ctx context.Context, grant *holdfast.Grant) error {
		return train(ctx, grant.Token())
	}, holdfast.Permits(2, 8), holdfast.Wait(10*time.Second))
	r.ok(err)
}

func TestTheManualsWatch(t *testing.T) {
	r := start(t)
	ctx, locks := r.ctx, r.locks
	r.occupy("leader")
	var seen string
	follow := func(owner string) { seen = owner; locks.Close() }
	r.is(func() error {
		for leader, err := range locks.Watch(ctx, "leader") {
			if err != nil {
				return err
			}
			follow(leader.Owner) // "" while nobody leads
		}
		return nil
	}(), holdfast.ErrClosed)
	equal(r, seen, "other")
}

func TestTheManualsMutex(t *testing.T) {
	r := start(t)
	locks := r.locks
	r.ok(func() error {
		mutex := redsync.New(locks).NewMutex("invoice:42", redsync.WithExpiry(30*time.Second))
		if err := mutex.Lock(); err != nil {
			return err
		}
		defer mutex.Unlock()
		return r.rdb.Set(r.ctx, "written", mutex.Token(), 0).Err()
	}())
	equal(r, must(r.rdb.Get(r.ctx, "written").Int64()) > 0 && !r.held("invoice:42"), true)
}

func TestTheManualsSchedulers(t *testing.T) {
	r := start(t)
	locks := r.locks
	locker := cron.NewLocker[gocron.Lock](locks, "cron:", 30*time.Second)
	scheduler, err := gocron.NewScheduler(gocron.WithDistributedLocker(locker))
	r.runsUnder("cron:job", must(scheduler, err))

	elector := cron.NewElector(locks, "scheduler", holdfast.Ephemeral(5*time.Second))
	defer elector.Close()
	scheduler, err = gocron.NewScheduler(gocron.WithDistributedElector(elector))
	r.runsUnder("scheduler", must(scheduler, err))
}

func (r *rig) runsUnder(key string, scheduler gocron.Scheduler) {
	held := make(chan bool, 1)
	must(scheduler.NewJob(gocron.OneTimeJob(gocron.OneTimeJobStartImmediately()),
		gocron.NewTask(func() { held <- r.held(key) }), gocron.WithName("job")))
	scheduler.Start()
	equal(r, <-held, true)
	r.ok(scheduler.Shutdown())
}
