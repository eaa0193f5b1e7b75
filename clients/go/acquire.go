package holdfast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// A wait is sent in slices, so that a silent connection is noticed.
	longestSlice = 2 * time.Second
	// How long a waiter's place holds others back between two slices.
	keep = time.Second
	// How many of a client's requests wait at the server for one key. The rest queue in the client.
	waitsPerKey = 8
)

// Lock waits in a fair queue until it has the lock, or until ctx ends. The caller must Unlock the grant.
// Once Lock has returned, ctx has no effect on the grant.
//
// The lock is renewed in the background. It is not reentrant: a second Lock of the same key waits for the first.
//
// If ctx ends the wait, the error matches ctx.Err(), and nothing stays at the server. Eight of a client's
// waiters for one key are in the server's queue. The rest queue in the client, where other processes can overtake them.
func (c *Client) Lock(ctx context.Context, key string, options ...Option) (*Grant, error) {
	terms, err := newTerms(key, options)
	if err != nil {
		return nil, err
	}
	if !c.startWork() {
		return nil, ErrClosed
	}
	defer c.work.Done()
	a := &acquisition{
		call: c.newCall(max(terms.wait, c.config.Timeout), terms.keys...), terms: terms,
		owner: c.newOwner(), waitEnds: time.Now().Add(terms.wait),
	}
	if terms.ephemeral {
		a.private = c.calls.private()
	}
	waiting, cancel := c.whileOpen(ctx)
	defer cancel()
	a.sockets().beginAcquire(a.owner)
	tokens, lease, err := a.run(waiting)
	if err != nil {
		a.withdraw()
		return nil, err
	}
	a.sockets().endAcquire(a.owner, nil)
	return newGrant(ctx, a, tokens, lease), nil
}

// TryLock is Lock without a wait. It returns [ErrBusy] if others have the lock.
func (c *Client) TryLock(ctx context.Context, key string, options ...Option) (*Grant, error) {
	return c.Lock(ctx, key, append(slices.Clip(options), Wait(0))...)
}

// Do runs work under the lock, and unlocks even if it panics. The context that work gets ends with
// ctx, or when the lock is lost. The error joins work's own with that of [Grant.Unlock].
func (c *Client) Do(ctx context.Context, key string, work func(context.Context, *Grant) error, options ...Option) (err error) {
	grant, err := c.Lock(ctx, key, options...)
	if err != nil {
		return err
	}
	defer func() {
		if failure := grant.Unlock(); failure != nil {
			err = errors.Join(err, failure)
		}
	}()
	working, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(grant.ctx, func() { cancel(context.Cause(grant.ctx)) })()
	return work(working, grant)
}

// An acquisition is one owner's attempt to get a lock.
type acquisition struct {
	*call
	terms    *terms
	owner    string
	waitEnds time.Time
	private  *router // An ephemeral lock's own connection, or nil.
	keeping  bool    // The server may be holding others back for this owner.
}

func (a *acquisition) sockets() *sockets { return cmp.Or(a.private, a.client.calls).sockets }

func (a *acquisition) run(ctx context.Context) ([]int64, lease, error) {
	// A wait that ends before its turn still asks once, so that its answer is the server's.
	leave, _ := a.client.keyQueues.take(ctx, strings.Join(a.keys, "\x00"), a.waitEnds)
	defer leave()
	// The lock may be free, so the first request does not queue behind a crowd of waiters.
	mayWait := a.client.connectionQueue.load("") < 1
	for spent := 0; ; mayWait = true {
		reply, last, err := a.ask(ctx, mayWait)
		if reply != nil {
			tokens, lease := a.read(reply)
			if a.client.until(lease.warnAt()) > 0 {
				return tokens, lease, nil
			}
			// Asking again renews it, which is no use if the lease is shorter than a round trip.
			a.mayHaveRun, err = true, errors.New("the lease was over when the reply came")
			if spent++; spent == 3 {
				a.deadline = time.Now()
			}
		}
		if err != nil {
			err = a.prepareResend(ctx, err)
		} else if last {
			err = fmt.Errorf("%w: %q", ErrBusy, a.keys)
		}
		if err != nil {
			return nil, lease{}, err
		}
	}
}

// ask sends one slice of the wait, and reports whether that was the last. The reply is nil if the lock is busy.
func (a *acquisition) ask(ctx context.Context, mayWait bool) (reply any, last bool, err error) {
	args, router, slice := a.terms.acquire(a.owner), a.client.calls, time.Duration(0)
	if mayWait && time.Until(a.waitEnds) > 0 {
		leave, taken := a.client.connectionQueue.take(ctx, "", a.waitEnds)
		defer leave()
		if taken {
			router, slice = a.client.waits, a.client.slice()
		}
	}
	if left := max(time.Until(a.waitEnds), 0); left <= slice {
		slice, last = left, true
		args = append(args, "WAIT", millis(slice))
	} else if slice > 0 {
		args = append(args, "WAIT", millis(slice), "KEEP", millis(keep))
	}
	reply, err = a.send(ctx, cmp.Or(a.private, router), slice, args)
	if err == nil && slice > 0 {
		a.keeping = !last
	}
	return reply, last, err
}

// slice is how long one request may wait. In a crowd, it is short enough for each waiter to be back
// while its place is kept.
func (c *Client) slice() time.Duration {
	if load := c.connectionQueue.load(""); load > 1 {
		return max(time.Duration(0.8*float64(keep)/load), 20*time.Millisecond)
	}
	return longestSlice
}

// read returns each key's token, and the lease that ends first.
func (a *acquisition) read(reply any) (tokens []int64, first lease) {
	grants := []any{reply}
	if len(a.keys) > 1 {
		grants = reply.([]any)
	}
	leases := make([]lease, len(grants))
	for i, grant := range grants {
		fields := grant.([]any)
		waited := min(time.Duration(fields[3].(int64))*time.Millisecond, time.Since(a.sentAt))
		tokens, leases[i] = append(tokens, fields[0].(int64)), a.terms.newLease(a.sentAt.Add(waited), fields[2])
	}
	return tokens, earliest(leases)
}

// withdraw takes back whatever a failed acquire may have left at the server.
func (a *acquisition) withdraw() {
	a.sockets().endAcquire(a.owner, a.undo())
	if a.private != nil {
		go a.private.close()
	}
	if a.mayHaveRun || a.keeping {
		releases := make([]release, len(a.keys))
		for i, key := range a.keys {
			releases[i] = release{key: key, owner: a.owner, bar: a.unanswered}
		}
		a.client.releaseInBackground(releases...)
	}
}

// undo is written behind a request that went unanswered. A stopped server runs both when it goes on,
// even if this process has exited by then.
func (a *acquisition) undo() (commands [][]any) {
	if !a.unanswered {
		return nil
	}
	if len(a.keys) > 1 {
		// The server would drop the closed connection before it had run a release for each key.
		// So the other keys are made to end with the connection. The first is left out, because the
		// release in the background may have barred it, and the server would then refuse them all.
		others := *a.terms
		others.keys, others.ephemeral, others.linger = a.keys[1:], true, 0
		commands = append(commands, others.acquire(a.owner))
	}
	return append(commands, release{key: a.keys[0], owner: a.owner, bar: true}.args())
}
