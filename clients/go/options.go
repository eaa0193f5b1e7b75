package holdfast

import (
	"cmp"
	"fmt"
	"time"
)

const (
	defaultLease = time.Minute
	// The server's limit for every span of time.
	longest = 366 * 24 * time.Hour
	forever = 100 * longest
)

// An Option changes how a lock is taken or held. A time can be from 1 ms to 366 days.
type Option func(*terms)

type terms struct {
	keys          []string
	wait          time.Duration
	lease         time.Duration // 0 is the default lease.
	shared        bool
	weight, limit int
	minHold       time.Duration
	maxHold       time.Duration
	ephemeral     bool
	linger        time.Duration
	manual        bool
	err           error
}

// Wait ends the wait with [ErrBusy] after this long. Without it, only the context ends the wait.
func Wait(d time.Duration) Option {
	return func(t *terms) { t.wait = min(max(d, 0), forever) }
}

// Lease is how long the lock lasts without a renewal. The default is a minute, or the server's limit if that is less.
// The lock is renewed at each third of it, and is lost if nine tenths pass without a renewal.
func Lease(d time.Duration) Option {
	return func(t *terms) { t.lease = t.checked("Lease", d, time.Millisecond) }
}

// Shared takes the lock as a reader.
func Shared() Option {
	return func(t *terms) { t.shared = true }
}

// Permits takes weight permits of a semaphore that has limit of them. It cannot go with [Also].
func Permits(weight, limit int) Option {
	return func(t *terms) {
		t.shared, t.weight, t.limit = true, weight, limit
		if weight < 1 || weight > limit {
			t.err = fmt.Errorf("%w: Permits needs a weight from 1 to the limit, not %d of %d", ErrInvalid, weight, limit)
		}
	}
}

// Also takes more keys with the first, all at once, up to 1,000 in all. In a Cluster, they need one hash tag.
func Also(keys ...string) Option {
	return func(t *terms) { t.keys = append(t.keys, keys...) }
}

// MinHold keeps others out for this long from the grant, even after Unlock.
func MinHold(d time.Duration) Option {
	return func(t *terms) { t.minHold = t.checked("MinHold", d, 0) }
}

// MaxHold stops the renewals this long after the grant, and reports a loss.
func MaxHold(d time.Duration) Option {
	return func(t *terms) { t.maxHold = t.checked("MaxHold", d, time.Millisecond) }
}

// Ephemeral gives the lock a connection of its own, and frees it this long after that closes, as in a crash.
// An outage of more than half the linger can lose the lock. A linger of 10 s outlasts a failover.
// With a linger of 0, the holder may hear of a loss too late, so only tokens protect the work.
func Ephemeral(linger time.Duration) Option {
	return func(t *terms) { t.ephemeral, t.linger = true, t.checked("Ephemeral", linger, 0) }
}

// ManualRenewal leaves it to the holder to call [Grant.Renew].
func ManualRenewal() Option {
	return func(t *terms) { t.manual = true }
}

func newTerms(key string, options []Option) (*terms, error) {
	t := &terms{keys: []string{key}, wait: forever, maxHold: forever}
	for _, option := range options {
		option(t)
	}
	if t.limit > 0 && len(t.keys) > 1 {
		return nil, fmt.Errorf("%w: Permits takes one key, so it cannot go with Also", ErrInvalid)
	}
	return t, t.err
}

func (t *terms) checked(name string, d, least time.Duration) time.Duration {
	t.err = cmp.Or(t.err, checkSpan(name, d, least))
	return d
}

func checkSpan(name string, d, least time.Duration) error {
	if d < least || d > longest || (d > 0 && d < time.Millisecond) {
		return fmt.Errorf("%w: %s must be from 1ms to 366 days, not %v", ErrInvalid, name, d)
	}
	return nil
}

// acquire is the command that takes the lock, without a wait.
func (t *terms) acquire(owner string) []any {
	args := append(make([]any, 0, 16), "LOCK.ACQUIRE")
	if len(t.keys) > 1 {
		args = append(args[:0], "LOCK.MACQUIRE", len(t.keys))
	}
	for _, key := range t.keys {
		args = append(args, key)
	}
	return t.appendMode(appendLease(append(args, owner), t.lease))
}

// appendLease appends the lease. Only the default one may be shortened to the server's limit.
func appendLease(args []any, lease time.Duration) []any {
	if lease == 0 {
		return append(args, millis(defaultLease), "CLAMP")
	}
	return append(args, millis(lease))
}

// appendMode appends what an acquire and its re-entry have in common. HOLDS makes either safe to send twice.
func (t *terms) appendMode(args []any) []any {
	args = append(args, "HOLDS", 1)
	if t.shared {
		args = append(args, "SHARED")
	}
	if t.limit > 0 {
		args = append(args, "LIMIT", t.limit, "WEIGHT", t.weight)
	}
	if t.ephemeral {
		args = append(args, "EPHEMERAL", millis(t.linger))
	}
	return args
}

// millis rounds up.
func millis(d time.Duration) int64 {
	return (d + time.Millisecond - 1).Milliseconds()
}
