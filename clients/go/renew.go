package holdfast

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// A lease is a span for which the server is sure to hold a grant.
type lease struct {
	start  time.Time // No later than the server's own start.
	length time.Duration
}

// newLease takes the time left from a reply. An ephemeral grant's connection may close at any moment,
// so it can be counted on for only the linger.
func (t *terms) newLease(start time.Time, ttlMillis any) lease {
	length := time.Duration(ttlMillis.(int64)) * time.Millisecond
	if t.linger > 0 {
		length = min(length, t.linger)
	}
	return lease{start, length - time.Millisecond}
}

func (l lease) renewAt() time.Time { return l.start.Add(l.length / 3) }
func (l lease) warnAt() time.Time  { return l.start.Add(l.length - l.length/10) }
func (l lease) end() time.Time     { return l.start.Add(l.length) }

func earliest(leases []lease) lease {
	return slices.MinFunc(leases, func(a, b lease) int { return a.end().Compare(b.end()) })
}

// Renew makes the lock last for at least this long from now. It never shortens it.
// Only a grant with [ManualRenewal] needs it.
func (g *Grant) Renew(ctx context.Context, lease time.Duration) error {
	if err := checkSpan("the lease", lease, time.Millisecond); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.ctx, cancel)()
	return g.renew(ctx, lease, g.client.config.Timeout)
}

// renewInBackground resends until the grant ends.
func (g *Grant) renewInBackground() {
	err := g.renew(g.ctx, g.terms.lease, forever)
	if err != nil && g.ctx.Err() == nil {
		g.client.logger().WarnContext(g.ctx, "holdfast: a renewal was refused", "keys", g.terms.keys, "error", err)
	}
	g.mu.Lock()
	g.renewing = false
	if err != nil {
		g.renewAt = time.Now().Add(g.lease.length / 10)
	}
	g.mu.Unlock()
	g.tick()
}

func (g *Grant) renew(ctx context.Context, length, timeout time.Duration) error {
	if err := g.Err(); err != nil {
		return err
	}
	// A short lease must have time for a second try.
	patience := min(max(time.Until(g.Until())/3, patience/3), patience)
	leases := make([]lease, len(g.tokens))
	failure := g.eachKey(func(i int, key string) error {
		call := g.client.newCall(timeout, key)
		call.patience, call.onFailure = patience, g.noteFailure
		router := cmp.Or(g.private, g.client.renewals)
		reply, err := call.do(ctx, router, func() []any { return g.renewal(i, length, g.terms.ephemeral) })
		if errorCode(err) == "OOM" { // A full server refuses a re-entry, but not a renewal.
			reply, err = call.do(ctx, router, func() []any { return g.renewal(i, length, false) })
		}
		if gone(err) {
			g.lose(err)
		}
		if err != nil {
			return err
		}
		if fields, reentered := reply.([]any); reentered {
			reply = fields[2]
		}
		leases[i] = g.terms.newLease(call.sentAt, reply)
		return nil
	})
	// A loss is final, even if the reply came just after it.
	if err := g.Err(); err != nil {
		return err
	}
	if failure == nil {
		g.extend(earliest(leases))
	}
	return failure
}

// renewal can re-enter an ephemeral grant, which binds it to the connection in case that is a new one.
func (g *Grant) renewal(i int, lease time.Duration, reenters bool) []any {
	args := append(appendLease([]any{"LOCK.RENEW", g.terms.keys[i], g.owner}, lease), "TOKEN", g.tokens[i])
	if reenters {
		args[0] = "LOCK.ACQUIRE"
		return g.terms.appendMode(args)
	}
	return args
}

func (g *Grant) noteFailure(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failure = err
}

func (g *Grant) extend(renewed lease) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.private != nil && g.failure == nil {
		// Nothing has failed since the last renewal, so one connection has carried every key.
		g.private.sockets.closeEarlier()
	}
	g.renewAt, g.failure = renewed.renewAt(), nil
	if g.ctx.Err() == nil && renewed.end().After(g.lease.end()) {
		g.lease = renewed
	}
}
