// Package cron has a Locker and an Elector for github.com/go-co-op/gocron, which it does not import.
//
// gocron cannot give a job the token, nor stop it at a loss. If the job needs either, call
// [holdfast.Client.Do] inside it.
package cron

import (
	"context"
	"errors"
	"sync"
	"time"

	"holdfast.invalid/holdfast"
)

// Lock has the methods of gocron.Lock.
type Lock interface {
	Unlock(context.Context) error
}

// A Locker lets one scheduler run each job. L must be gocron.Lock.
type Locker[L Lock] struct {
	locks   *holdfast.Client
	prefix  string
	options []holdfast.Option
}

// NewLocker returns a gocron.Locker, as in NewLocker[gocron.Lock](locks, "cron:", 30*time.Second).
//
// A job's key is the prefix and its name. minHold keeps a scheduler whose clock is late from running
// a short job again. Make it longer than the clocks differ, and shorter than the time between two runs.
func NewLocker[L Lock](locks *holdfast.Client, prefix string, minHold time.Duration, options ...holdfast.Option) *Locker[L] {
	if _, ok := any(jobLock{}).(L); !ok {
		panic("holdfast: the type argument of NewLocker must be gocron.Lock")
	}
	return &Locker[L]{locks, prefix, append([]holdfast.Option{holdfast.MinHold(minHold)}, options...)}
}

// Lock fails with [holdfast.ErrBusy] if another scheduler has the job. The lock is renewed while the job runs.
func (l *Locker[L]) Lock(ctx context.Context, job string) (lock L, err error) {
	grant, err := l.locks.TryLock(ctx, l.prefix+job, l.options...)
	if err != nil {
		return lock, err
	}
	return any(jobLock{grant}).(L), nil
}

type jobLock struct{ grant *holdfast.Grant }

func (l jobLock) Unlock(context.Context) error { return l.grant.Unlock() }

// ErrResigned is what IsLeader returns after Close.
var ErrResigned = errors.New("holdfast: the elector is closed")

// An Elector lets one scheduler run all the jobs. It is a gocron.Elector.
type Elector struct {
	locks   *holdfast.Client
	key     string
	options []holdfast.Option

	mu     sync.Mutex
	grant  *holdfast.Grant
	closed bool
}

// NewElector returns an elector that competes for this key whenever a job is due.
func NewElector(locks *holdfast.Client, key string, options ...holdfast.Option) *Elector {
	return &Elector{locks: locks, key: key, options: options}
}

// IsLeader returns nil if this elector has the lock, or can take it now. It then keeps it until Close.
func (e *Elector) IsLeader(ctx context.Context) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return ErrResigned
	}
	if e.grant != nil {
		if e.grant.Err() == nil {
			return nil
		}
		// The server may still hold it. The loss has been logged.
		_ = e.grant.Unlock()
	}
	e.grant, err = e.locks.TryLock(ctx, e.key, e.options...)
	return err
}

// Close gives up the lead. Call it after the scheduler has shut down.
func (e *Elector) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	if e.grant == nil {
		return nil
	}
	return e.grant.Unlock()
}
