package holdfast

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// How long a release that nobody waits for is resent. A stopped server may run an acquire that late.
	backgroundTimeout = 10 * time.Minute
	// How long the server refuses an acquire that was delayed. TCP has given up on it by then.
	barFor = 2 * time.Minute
)

// A release frees one key.
type release struct {
	key, owner string
	token      int64     // 0 ends the owner's wait too, and any grant that it has.
	notBefore  time.Time // The end of the minimum hold.
	bar        bool      // An acquire went unanswered, and may arrive yet.
}

func (r release) args() []any {
	args := append(make([]any, 0, 11), "LOCK.RELEASE", r.key, r.owner, "HOLDS", 0)
	if r.token != 0 {
		args = append(args, "TOKEN", r.token)
	}
	if left := time.Until(r.notBefore); left > 0 {
		args = append(args, "AFTER", millis(left))
	}
	if r.bar {
		args = append(args, "BAR", millis(barFor))
	}
	return args
}

// release resends until the server confirms. It returns ErrLost if the grant was gone before.
func (c *Client) release(router *router, r release, timeout time.Duration) error {
	call := c.newCall(timeout, r.key)
	_, err := call.do(context.Background(), router, r.args)
	switch {
	case !gone(err):
		return err
	case call.mayHaveRun:
		return nil
	}
	return fmt.Errorf("%w: %w", ErrLost, err)
}

// releaseInBackground sends them one after another, within one time limit. It must be called between
// startWork and work.Done.
func (c *Client) releaseInBackground(releases ...release) {
	deadline := time.Now().Add(backgroundTimeout)
	c.work.Go(func() {
		for _, r := range releases {
			if err := c.release(c.calls, r, time.Until(deadline)); err != nil && !errors.Is(err, ErrLost) {
				c.logger().Warn("holdfast: gave up a release", "keys", []string{r.key}, "owner", r.owner, "error", err)
			}
		}
	})
}

// Unlock ends the grant's context, and releases the lock. A second call returns what the first did.
// It takes no context, because a release must go out even when the caller's work was cancelled.
//
// It returns [ErrLost] if the lock was lost before. After [ErrUnavailable], the release is still
// resent in the background, for 10 minutes or until the client is closed.
func (g *Grant) Unlock() error {
	g.unlock.Do(func() {
		g.Err()
		g.end(ErrUnlocked)
		g.unlockErr = g.releaseKeys()
		if cause := context.Cause(g.ctx); cause != ErrUnlocked {
			g.unlockErr = cause
		} else if errors.Is(g.unlockErr, ErrLost) {
			g.logLoss(g.unlockErr)
		}
		g.disconnect()
	})
	return g.unlockErr
}

func (g *Grant) releaseKeys() error {
	c, router := g.client, g.client.calls
	open := c.startWork()
	if open {
		defer c.work.Done()
	} else {
		// The client's connections are closed, so this release gets one of its own.
		router = router.private()
		defer router.close()
	}
	return g.eachKey(func(i int, key string) error {
		r := release{key, g.owner, g.tokens[i], g.grantedAt.Add(g.terms.minHold), g.unanswered}
		err := c.release(router, r, c.config.Timeout)
		if open && errors.Is(err, ErrUnavailable) {
			c.releaseInBackground(r)
		}
		return err
	})
}
