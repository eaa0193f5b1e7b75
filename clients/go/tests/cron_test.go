package tests

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"

	"holdfast.invalid/holdfast"
	"holdfast.invalid/holdfast/cron"
)

// A host runs the job "report" every 20 ms, if it may.
type host struct {
	gocron.Scheduler
	runs, refusals atomic.Int64
}

func (r *rig) host(option gocron.SchedulerOption) *host {
	h := &host{Scheduler: must(gocron.NewScheduler(option))}
	must(h.NewJob(gocron.DurationJob(20*time.Millisecond), gocron.NewTask(func() { h.runs.Add(1) }), gocron.WithName("report"),
		gocron.WithEventListeners(gocron.AfterLockError(func(_ uuid.UUID, _ string, err error) {
			if errors.Is(err, holdfast.ErrBusy) {
				h.refusals.Add(1)
			}
		}))))
	h.Start()
	r.Cleanup(func() { h.Shutdown() })
	return h
}

func TestTheLockerRunsAShortJobOnceWithinItsMinimumHold(t *testing.T) {
	r := start(t)
	locker := func() gocron.SchedulerOption {
		return gocron.WithDistributedLocker(cron.NewLocker[gocron.Lock](r.client(r.rdb, holdfast.Config{}), "cron:", time.Hour))
	}
	a, b := r.host(locker()), r.host(locker())
	r.waitUntil("both are refused", func() bool {
		return a.refusals.Load() > 3 && b.refusals.Load() > 3 && a.runs.Load()+b.runs.Load() > 0
	})
	equal(r, a.runs.Load()+b.runs.Load(), 1)
	equal(r, r.held("cron:report"), true)
}

func TestTheLockerFreesAJobForItsNextRun(t *testing.T) {
	r := start(t)
	h := r.host(gocron.WithDistributedLocker(cron.NewLocker[gocron.Lock](r.locks, "cron:", 0, holdfast.Lease(time.Hour))))
	r.waitUntil("it has run again", func() bool { return h.runs.Load() > 2 })
}

func TestOnlyTheLeaderRunsJobsUntilItResigns(t *testing.T) {
	r := start(t)
	first, second := cron.NewElector(r.locks, "leader"), cron.NewElector(r.locks, "leader")
	r.ok(first.IsLeader(r.ctx))
	leader, follower := r.host(gocron.WithDistributedElector(first)), r.host(gocron.WithDistributedElector(second))
	r.waitUntil("the leader has run it", func() bool { return leader.runs.Load() > 5 })
	r.is(second.IsLeader(r.ctx), holdfast.ErrBusy)
	equal(r, follower.runs.Load(), 0)

	r.ok(first.Close())
	r.is(first.IsLeader(r.ctx), cron.ErrResigned)
	r.waitUntil("the other has taken over", func() bool { return follower.runs.Load() > 0 })
}

func TestALeaderThatLosesItsLockStepsDownAndCanLeadAgain(t *testing.T) {
	r := start(t)
	elector := cron.NewElector(r.locks, "leader", holdfast.Lease(3*time.Second))
	r.ok(elector.IsLeader(r.ctx))
	r.ok(r.rdb.Del(r.ctx, "leader").Err())
	r.occupy("leader")
	r.waitUntil("it has stepped down", func() bool { return errors.Is(elector.IsLeader(r.ctx), holdfast.ErrBusy) })
	r.vacate("leader")
	r.ok(elector.IsLeader(r.ctx))
}
