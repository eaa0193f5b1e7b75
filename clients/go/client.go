// Package holdfast takes fair, fenced locks on a Redis or Valkey server that has the Holdfast module.
//
// A [Client] gives out a [Grant] for each lock, renews it in the background, and follows a failover.
// The holder passes the grant's token with each write, and stops when the grant's context ends.
package holdfast

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Match these with [errors.Is]. A server's refusal is none of them, and wraps a [redis.Error].
var (
	// ErrBusy means that others still had the lock when the wait ended.
	ErrBusy = errors.New("holdfast: the lock is busy")
	// ErrLost means that the holder can no longer count on its grant.
	ErrLost = errors.New("holdfast: the lock is lost")
	// ErrUnlocked means that Unlock has ended the grant.
	ErrUnlocked = errors.New("holdfast: the lock was unlocked")
	// ErrUnavailable means that no server took or confirmed the call in time.
	ErrUnavailable = errors.New("holdfast: the server is unavailable")
	// ErrInvalid means that an argument makes no sense. Nothing was sent.
	ErrInvalid = errors.New("holdfast: invalid argument")
	// ErrClosed means that the client is closed.
	ErrClosed = errors.New("holdfast: the client is closed")
)

// Config adjusts a [Client]. A nil Config, or a field that is left out, gives the default.
type Config struct {
	// Label starts each owner's name, to show who holds a lock. The default is HOST:PID.
	Label string
	// Timeout is how long a failed call is resent. The default is 5 s. Raise it if a failover can take longer.
	// A wait is resent for as long as it lasts.
	Timeout time.Duration
	// WaitConnections is how many connections may wait for locks or watch them at once. The default is 128.
	// More waiters take turns and keep their places, but a hand-off to one can then take up to a second.
	WaitConnections int
	// Logger gets a warning for each loss, and for the first resend of a call. Later resends are at
	// the debug level. The default is [slog.Default].
	Logger *slog.Logger
}

// A Client takes locks, on connections of its own. Goroutines should share one.
//
// Beside the connections that wait, each server gets at most 16 for calls and 8 for renewals.
// Each ephemeral lock has one more.
type Client struct {
	config    Config
	wallClock func() time.Time

	// Each has its own connections, so that none is held up by another.
	waits, calls, renewals *router
	connectionQueue        *waitQueues // For the connections that wait. It has one queue, named "".
	keyQueues              *waitQueues // Among those who wait for the same keys.

	open       context.Context // Ends when Close begins.
	markClosed context.CancelFunc
	mu         sync.Mutex     // Keeps work from starting once Close waits for it.
	work       sync.WaitGroup // Acquires and releases, also those in the background.
}

// New makes a client with the settings of a [redis.Client] or a [redis.ClusterClient], such as its
// addresses, dialer, TLS, credentials and database. Its pool, timeouts, retries, hooks and cache do
// not apply. New does not connect yet.
//
// For Sentinel, use [NewSentinel]. A failover client works here too, but go-redis hides its Sentinels.
// So with the default timeouts, it can take over 15 s to leave one that has gone silent.
func New(rdb redis.UniversalClient, config *Config) (*Client, error) {
	switch rdb := rdb.(type) {
	case interface{ Options() *redis.Options }:
		return newClient(serverPools(*rdb.Options()), config)
	case interface{ Options() *redis.ClusterOptions }:
		return newClient(clusterPools(*rdb.Options()), config)
	}
	return nil, fmt.Errorf("%w: New needs a *redis.Client or a *redis.ClusterClient, not %T", ErrInvalid, rdb)
}

// NewSentinel makes a client of the primary that these Sentinels name. List all of them, because it
// asks no others. It does not connect yet.
func NewSentinel(options *redis.FailoverOptions, config *Config) (*Client, error) {
	if options == nil || options.MasterName == "" || len(options.SentinelAddrs) == 0 {
		return nil, fmt.Errorf("%w: NewSentinel needs MasterName and SentinelAddrs", ErrInvalid)
	}
	return newClient(sentinelPools(*options), config)
}

func newClient(pools poolMaker, config *Config) (*Client, error) {
	c := &Client{config: *cmp.Or(config, &Config{}), wallClock: time.Now}
	if c.config.Timeout < 0 || c.config.WaitConnections < 0 {
		return nil, fmt.Errorf("%w: Timeout and WaitConnections cannot be negative", ErrInvalid)
	}
	host, _ := os.Hostname()
	c.config.Label = cmp.Or(c.config.Label, fmt.Sprintf("%s:%d", host, os.Getpid()))
	c.config.Timeout = cmp.Or(c.config.Timeout, 5*time.Second)
	waits := cmp.Or(c.config.WaitConnections, 128)
	sockets := newSockets()
	shared := func(size int) *router {
		return &router{makePool: pools, size: size, maxIdle: time.Minute, sockets: sockets}
	}
	c.waits, c.calls, c.renewals = shared(waits), shared(16), shared(8)
	c.connectionQueue, c.keyQueues = newWaitQueues(waits), newWaitQueues(waitsPerKey)
	c.open, c.markClosed = context.WithCancel(context.Background())
	return c, nil
}

// Close ends all waits, gives releases up to the Timeout to finish, and closes the connections.
// Grants that are still held are lost. They are not released, because their holders may be at work.
// [Grant.Unlock] still frees them.
func (c *Client) Close() error {
	c.mu.Lock()
	c.markClosed()
	c.mu.Unlock()
	disconnect := func() { c.waits.close(); c.calls.close(); c.renewals.close() }
	defer time.AfterFunc(c.config.Timeout, disconnect).Stop()
	c.work.Wait()
	disconnect()
	return nil
}

// startWork reports whether the client is open. If so, the caller must call c.work.Done.
func (c *Client) startWork() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Err() != nil {
		return false
	}
	c.work.Add(1)
	return true
}

// whileOpen returns a context that also ends when the client is closed.
func (c *Client) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.open, func() { cancel(ErrClosed) })
	return ctx, func() { stop(); cancel(nil) }
}

func (c *Client) logger() *slog.Logger {
	return cmp.Or(c.config.Logger, slog.Default())
}

// newOwner returns the label and a version 4 UUID.
func (c *Client) newOwner() string {
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%s:%x-%x-%x-%x-%x", c.config.Label, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// until is the time left by whichever clock says less. The monotonic one misses a suspend of the machine.
func (c *Client) until(t time.Time) time.Duration {
	return min(time.Until(t), t.Round(0).Sub(c.wallClock()))
}
