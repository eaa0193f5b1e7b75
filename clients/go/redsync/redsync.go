// Package redsync has the Mutex of github.com/go-redsync/redsync, on a Holdfast lock.
// As there, a lock ends at its expiry unless it is extended. These differ:
//
//   - Old and new locks cannot share a key.
//   - [Mutex.Token] gives the fencing token.
//   - Waiters are served in order. The options for tries and delays only add up to the length of the wait.
//   - [WithExpiry] is the only other option. So there is no WithValue to pass a lock to another process.
//   - [Mutex.Until] is a tenth of the expiry before its end. After that, Extend and Unlock fail.
//   - Unlock of a lock that is gone gives [ErrLockAlreadyExpired], even if another has taken it.
package redsync

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"holdfast.invalid/holdfast"
)

var (
	// ErrFailed means that the context ended before the lock was taken.
	ErrFailed = errors.New("redsync: failed to acquire lock")
	// ErrExtendFailed is for programs that name it. As in redsync, extending a lock that is gone gives [ErrTaken].
	ErrExtendFailed = errors.New("redsync: failed to extend lock")
	// ErrLockAlreadyExpired means that the lock was no longer held.
	ErrLockAlreadyExpired = errors.New("redsync: failed to unlock, lock was already expired")
)

// ErrTaken means that others still had the lock when the wait ended, or that Extend or Valid found it gone. It is returned as a pointer.
type ErrTaken struct {
	// Nodes is always [0].
	Nodes []int
}

func (err ErrTaken) Error() string {
	return fmt.Sprintf("lock already taken, locked nodes: %v", err.Nodes)
}

func taken() error { return &ErrTaken{Nodes: []int{0}} }

// Redsync makes mutexes.
type Redsync struct{ locks *holdfast.Client }

// New takes a client in place of redsync's pools.
func New(locks *holdfast.Client) *Redsync { return &Redsync{locks} }

// A Mutex is a lock on one key.
type Mutex struct {
	locks  *holdfast.Client
	name   string
	expiry time.Duration
	tries  int
	delay  DelayFunc
	grant  atomic.Pointer[holdfast.Grant] // The latest.
}

// NewMutex returns a mutex that is not locked yet.
func (r *Redsync) NewMutex(name string, options ...Option) *Mutex {
	m := &Mutex{locks: r.locks, name: name, expiry: 8 * time.Second, tries: 32}
	WithRetryDelay(150 * time.Millisecond)(m)
	for _, option := range options {
		option(m)
	}
	return m
}

// An Option configures a mutex.
type Option func(*Mutex)

// A DelayFunc gives the delay before a try.
type DelayFunc func(tries int) time.Duration

// WithExpiry sets the lease. The default is 8 s.
func WithExpiry(expiry time.Duration) Option { return func(m *Mutex) { m.expiry = expiry } }

// WithTries makes Lock wait for as long as the delays between this many tries. The default is 32.
func WithTries(tries int) Option { return func(m *Mutex) { m.tries = tries } }

// WithRetryDelay sets each of those delays. The default is 150 ms.
func WithRetryDelay(delay time.Duration) Option {
	return WithRetryDelayFunc(func(int) time.Duration { return delay })
}

// WithRetryDelayFunc sets those delays one by one.
func WithRetryDelayFunc(delay DelayFunc) Option { return func(m *Mutex) { m.delay = delay } }

// Name is the key.
func (m *Mutex) Name() string { return m.name }

// Value is the latest grant's owner, or "" before the first.
func (m *Mutex) Value() string {
	if grant := m.grant.Load(); grant != nil {
		return grant.Owner()
	}
	return ""
}

// Token is the latest grant's fencing token, or 0 before the first. redsync has none.
func (m *Mutex) Token() int64 {
	if grant := m.grant.Load(); grant != nil {
		return grant.Token()
	}
	return 0
}

// Until is the time by which to extend or unlock. It is a tenth of the expiry before the lease ends.
func (m *Mutex) Until() time.Time {
	if grant := m.grant.Load(); grant != nil {
		return grant.Until().Add(-m.expiry / 10)
	}
	return time.Time{}
}

// Lock waits for the lock.
func (m *Mutex) Lock() error { return m.LockContext(context.Background()) }

// LockContext waits for the lock, or until ctx ends.
func (m *Mutex) LockContext(ctx context.Context) error { return m.lock(ctx, m.tries) }

// TryLock does not wait.
func (m *Mutex) TryLock() error { return m.TryLockContext(context.Background()) }

// TryLockContext does not wait.
func (m *Mutex) TryLockContext(ctx context.Context) error { return m.lock(ctx, 1) }

// Programs ask for an endless wait with a huge number of tries, whose delays are too many to add up.
const countedTries = 1000

func (m *Mutex) wait(tries int) time.Duration {
	var total float64
	counted := min(tries, countedTries)
	for try := 1; try < counted; try++ {
		total += float64(max(m.delay(try), 0))
	}
	if tries > counted {
		total *= float64(tries-1) / float64(counted-1)
	}
	return time.Duration(min(total, 1<<62))
}

func (m *Mutex) lock(ctx context.Context, tries int) error {
	if tries < 1 {
		return ErrFailed
	}
	ctx = orBackground(ctx)
	grant, err := m.locks.Lock(ctx, m.name, holdfast.Wait(m.wait(tries)), holdfast.Lease(m.expiry), holdfast.ManualRenewal())
	switch {
	case err == nil:
		m.grant.Store(grant)
	case errors.Is(err, holdfast.ErrBusy):
		return taken()
	case ctx.Err() != nil:
		return ErrFailed
	}
	return err
}

// Unlock reports whether the lock was still held.
func (m *Mutex) Unlock() (bool, error) {
	grant := m.grant.Load()
	if grant == nil || errors.Is(grant.Err(), holdfast.ErrUnlocked) {
		return false, ErrLockAlreadyExpired
	}
	return outcome(grant.Unlock(), ErrLockAlreadyExpired)
}

// UnlockContext is Unlock. The release goes out even if the context has ended.
func (m *Mutex) UnlockContext(context.Context) (bool, error) { return m.Unlock() }

// Extend makes the lock last for its expiry from now.
func (m *Mutex) Extend() (bool, error) { return m.ExtendContext(context.Background()) }

// ExtendContext makes the lock last for its expiry from now.
func (m *Mutex) ExtendContext(ctx context.Context) (bool, error) {
	return outcome(m.renew(ctx, m.expiry), taken())
}

// Valid asks the server whether the lock is still held.
func (m *Mutex) Valid() (bool, error) { return m.ValidContext(context.Background()) }

// ValidContext asks the server whether the lock is still held.
func (m *Mutex) ValidContext(ctx context.Context) (bool, error) {
	// A renewal never shortens a lease, so the shortest one only asks.
	return outcome(m.renew(ctx, time.Millisecond), taken())
}

func (m *Mutex) renew(ctx context.Context, lease time.Duration) error {
	if grant := m.grant.Load(); grant != nil {
		return grant.Renew(orBackground(ctx), lease)
	}
	return holdfast.ErrUnlocked
}

func outcome(err, ifNotHeld error) (bool, error) {
	if errors.Is(err, holdfast.ErrLost) || errors.Is(err, holdfast.ErrUnlocked) {
		return false, ifNotHeld
	}
	return err == nil, err
}

// redsync accepts a nil context.
func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}
