package holdfast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A Grant is a lock that is held. Any goroutine may use it.
type Grant struct {
	client     *Client
	private    *router // An ephemeral grant's own connection, or nil.
	terms      *terms
	owner      string
	tokens     []int64
	grantedAt  time.Time
	unanswered bool // A copy of the acquire may be still on its way.

	ctx       context.Context
	cancel    context.CancelCauseFunc
	unlock    sync.Once
	unlockErr error

	mu          sync.Mutex
	lease       lease
	renewAt     time.Time
	renewing    bool
	failure     error // Of the last renewal.
	timer       *time.Timer
	ignoreClose func() bool
}

func newGrant(ctx context.Context, a *acquisition, tokens []int64, lease lease) *Grant {
	g := &Grant{
		client: a.client, private: a.private, terms: a.terms, owner: a.owner, tokens: tokens,
		grantedAt: time.Now(), unanswered: a.unanswered, lease: lease, renewAt: lease.renewAt(),
	}
	g.ctx, g.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer = time.AfterFunc(g.nextTick(), g.tick)
	g.ignoreClose = context.AfterFunc(g.client.open, g.tick)
	return g
}

// Token is the fencing token. Send it with each write, and have the resource refuse a lower one than it has seen.
func (g *Grant) Token() int64 { return g.tokens[0] }

// Tokens has a token for each key, in the order in which the keys were given.
func (g *Grant) Tokens() []int64 { return slices.Clone(g.tokens) }

// Owner is the name under which the server lists this grant.
func (g *Grant) Owner() string { return g.owner }

// Context ends when the lock is lost or unlocked, and [context.Cause] says why. Pass it to your work.
// It has the values of the context that took the lock.
func (g *Grant) Context() context.Context {
	g.Err()
	return g.ctx
}

// Until is the time up to which the server holds the lock without another renewal.
// It is only for planning: [Grant.Err] says whether the lock is still held.
func (g *Grant) Until() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lease.end()
}

// Err is nil while the holder can count on the lock, and then [ErrLost] or [ErrUnlocked] for good.
// It reads the clock, so after a pause of the process it knows before the context does.
func (g *Grant) Err() error {
	g.mu.Lock()
	warnAt := g.lease.warnAt()
	g.mu.Unlock()
	switch {
	case g.ctx.Err() != nil:
	case g.client.open.Err() != nil:
		g.lose(ErrClosed)
	case g.client.until(warnAt) <= 0:
		g.lose(fmt.Errorf("%q was not renewed: %s", g.terms.keys, g.whyUnrenewed()))
	case g.client.until(g.grantedAt.Add(g.terms.maxHold)) <= 0:
		g.lose(fmt.Errorf("the maximum hold of %q is over", g.terms.keys))
	}
	return context.Cause(g.ctx)
}

func (g *Grant) whyUnrenewed() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.failure != nil:
		return g.failure.Error()
	case g.terms.manual:
		return "its renewal is manual"
	case g.renewing:
		return "the server did not answer"
	}
	return "this process was paused"
}

// tick looks for a loss, and starts a renewal if one is due. It never waits for the server.
func (g *Grant) tick() {
	g.Err()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return
	}
	if !g.terms.manual && !g.renewing && g.client.until(g.renewAt) <= 0 {
		g.renewing = true
		go g.renewInBackground()
	}
	g.timer.Reset(g.nextTick())
}

// nextTick is at most a second away, because timers stand still while the machine is suspended.
func (g *Grant) nextTick() time.Duration {
	until := g.client.until
	next := min(time.Second, until(g.lease.warnAt()), until(g.grantedAt.Add(g.terms.maxHold)))
	if g.terms.manual || g.renewing {
		return next
	}
	return min(next, until(g.renewAt))
}

// lose releases nothing, so that the holder has the rest of the lease to stop in.
func (g *Grant) lose(why error) {
	if err := fmt.Errorf("%w: %w", ErrLost, why); g.end(err) {
		g.logLoss(err)
		go g.disconnect()
	}
}

// end reports whether it was this call that ended the grant.
func (g *Grant) end(cause error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.cancel(cause)
	g.timer.Stop()
	g.ignoreClose()
	return true
}

func (g *Grant) disconnect() {
	if g.private != nil {
		g.private.close()
	}
}

func (g *Grant) logLoss(err error) {
	g.client.logger().WarnContext(g.ctx, "holdfast: lost a lock", "keys", g.terms.keys, "owner", g.owner, "error", err)
}

// eachKey acts on all the keys at once, so that one which fails does not hold up the others.
func (g *Grant) eachKey(act func(i int, key string) error) error {
	if len(g.terms.keys) == 1 {
		return act(0, g.terms.keys[0])
	}
	var all sync.WaitGroup
	failures := make([]error, len(g.terms.keys))
	for i, key := range g.terms.keys {
		all.Go(func() { failures[i] = act(i, key) })
	}
	all.Wait()
	return errors.Join(failures...)
}
