package holdfast

import (
	"context"
	"iter"
	"time"
)

// A Leader is the oldest holder of a lock. The zero value means that the lock is free.
type Leader struct {
	Token int64
	Owner string
}

// Watch yields the leader now, and then each change. It may miss a holder that comes and goes at once.
// It lasts through failovers. When ctx ends, or the server refuses, it yields the error and stops.
func (c *Client) Watch(ctx context.Context, key string) iter.Seq2[Leader, error] {
	return func(yield func(Leader, error) bool) {
		ctx, cancel := c.whileOpen(ctx)
		defer cancel()
		call := c.newCall(forever, key)
		var seen *Leader
		for {
			leader, err := c.observe(ctx, call, seen)
			if err != nil {
				if err := call.prepareResend(ctx, err); err != nil {
					yield(Leader{}, err)
					return
				}
			} else if seen == nil || leader != *seen {
				if seen = &leader; !yield(leader, nil) {
					return
				}
			}
		}
	}
}

// observe returns the leader. If one has been seen, it first waits a slice for that to change.
func (c *Client) observe(ctx context.Context, call *call, seen *Leader) (Leader, error) {
	router, slice, args := c.calls, time.Duration(0), []any{"LOCK.OBSERVE", call.keys[0], "WAIT", 0}
	if seen != nil {
		leave, _ := c.connectionQueue.take(ctx, "", call.deadline)
		defer leave()
		router, slice = c.waits, c.slice()
		args = append(args[:3], millis(slice), "SEEN", seen.Token)
	}
	reply, err := call.send(ctx, router, slice, args)
	if err != nil {
		return Leader{}, err
	}
	fields := reply.([]any)
	owner, _ := fields[1].(string)
	return Leader{fields[0].(int64), owner}, nil
}
