package holdfast

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"
)

// How long a reply may be overdue before its connection counts as silent. It is above the server's
// half second for confirming, and below the two seconds for which a waiter's place survives.
const patience = 1500 * time.Millisecond

// A call is one thing asked of the server, with all of its resends.
type call struct {
	client   *Client
	keys     []string
	deadline time.Time // Nothing is resent after it.
	patience time.Duration

	sentAt     time.Time // Of the latest request.
	mayHaveRun bool      // A request that failed may have taken effect.
	unanswered bool      // A request may even be still on its way.

	failure      error // Why the call is being resent, or nil once the server has answered.
	failingSince time.Time
	onFailure    func(error) // Optional. It hears of each failure, or of the one before if that says more.
}

func (c *Client) newCall(timeout time.Duration, keys ...string) *call {
	return &call{client: c, keys: keys, deadline: time.Now().Add(timeout), patience: patience}
}

// do sends a request until it is answered. args is called for each copy.
func (c *call) do(ctx context.Context, router *router, args func() []any) (any, error) {
	for {
		reply, err := c.send(ctx, router, 0, args())
		if err == nil {
			return reply, nil
		}
		if err := c.prepareResend(ctx, err); err != nil {
			return nil, err
		}
	}
}

// send makes one request, which may block for the slice. A nil reply is no error.
func (c *call) send(ctx context.Context, router *router, slice time.Duration, args []any) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	request, done := newRequest(ctx, args), make(chan error, 1)
	limit := slice + c.patience
	exchange := func() {
		// The caller's deadline says nothing about the connection, so go-redis does not get it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
		defer cancel()
		done <- router.process(ctx, request)
	}
	c.sentAt = time.Now()
	if ctx.Done() == nil {
		exchange()
	} else {
		go exchange() // A context does not interrupt go-redis's read.
	}
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	written := request.written.Load()
	if err == nil || (written && err == redis.Nil) {
		c.failure = nil
		return request.Val(), nil
	}
	code := errorCode(err)
	c.unanswered = c.unanswered || (written && code == "")
	c.mayHaveRun = c.mayHaveRun || c.unanswered || code == "UNCONFIRMED" || code == "UNBLOCKED"
	return nil, err
}

// prepareResend pauses after a failure, and logs it. It returns an error if the call must end instead.
func (c *call) prepareResend(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return c.interruption(ctx)
	}
	level := slog.LevelDebug
	if c.failure == nil {
		level, c.failingSince = slog.LevelWarn, time.Now()
	}
	// The server's own words say more than a silence that follows them.
	if errorCode(err) != "" || errorCode(c.failure) == "" {
		c.failure = err
	}
	if c.onFailure != nil {
		c.onFailure(c.failure)
	}
	if !transient(err) {
		if redis.HasErrorPrefix(err, "unknown command") {
			return fmt.Errorf("holdfast: the server lacks the Holdfast module, or is a Sentinel: %w", err)
		}
		return fmt.Errorf("holdfast: %q: %w", c.keys, err)
	}
	pause := min(10*time.Millisecond+time.Since(c.failingSince)/8, 400*time.Millisecond)
	select {
	case <-ctx.Done():
		return c.interruption(ctx)
	case <-time.After(min(pause/2+rand.N(pause/2), time.Until(c.deadline))):
	}
	if !time.Now().Before(c.deadline) {
		// As text, or a timeout would pass for the caller's own context.DeadlineExceeded.
		return fmt.Errorf("%w: %q: %v", ErrUnavailable, c.keys, c.failure)
	}
	c.client.logger().Log(ctx, level, "holdfast: resending", "keys", c.keys, "cause", errorCode(err), "error", err)
	return nil
}

// interruption is the error of a call whose context has ended.
func (c *call) interruption(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if cause == ErrClosed {
		err = cause
	} else if cause != err {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	if c.failure != nil {
		return fmt.Errorf("%w: %q: %w, after: %v", ErrUnavailable, c.keys, err, c.failure)
	}
	return fmt.Errorf("holdfast: %q: %w", c.keys, err)
}
