package tests

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"holdfast.invalid/holdfast"
	"holdfast.invalid/holdfast/tests/testbed"
)

// Long enough for a busy machine. No test that passes waits for it.
const patience = time.Minute

type order = testbed.Order

func init() {
	logging.Disable()
	slog.SetDefault(slog.New(slog.DiscardHandler))
}

// A rig is a test with its servers.
type rig struct {
	*testing.T
	ctx    context.Context
	bed    *testbed.Testbed
	server testbed.Reply
	addr   string
	rdb    *redis.Client
	locks  *holdfast.Client
}

func startBed(t *testing.T) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, bed: must(testbed.Start())}
	t.Cleanup(func() { r.ok(r.bed.Close()) })
	return r
}

// start gives a server, the application's client of it, and a lock client.
func start(t *testing.T) *rig {
	t.Parallel()
	return startAlone(t)
}

func startAlone(t *testing.T) *rig {
	r := startBed(t)
	r.server = r.order(order{"op": "server"})
	r.addr = testbed.Addrs(r.server.Port)[0]
	r.rdb = r.connect(&redis.Options{Addr: r.addr})
	r.locks = r.client(r.rdb, holdfast.Config{})
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func (r *rig) order(o order) testbed.Reply { return must(r.bed.Do(o)) }

func (r *rig) connect(options *redis.Options) *redis.Client {
	rdb := redis.NewClient(options)
	r.Cleanup(func() { rdb.Close() })
	return rdb
}

func (r *rig) client(rdb redis.UniversalClient, config holdfast.Config) *holdfast.Client {
	config.Timeout = cmp.Or(config.Timeout, patience)
	locks := must(holdfast.New(rdb, &config))
	r.Cleanup(func() { locks.Close() })
	return locks
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) is(err error, targets ...error) {
	r.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			r.Fatalf("got %v, want %v", err, target)
		}
	}
}

func equal[T comparable](r *rig, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) waitUntil(what string, condition func() bool) {
	r.Helper()
	for end := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			r.Fatalf("timed out until %s", what)
		}
	}
}

// stat reads a number from INFO.
func (r *rig) stat(name string) int {
	for _, section := range must(r.rdb.InfoMap(r.ctx, "clients", "stats", "lock").Result()) {
		if value, ok := section[name]; ok {
			return must(strconv.Atoi(value))
		}
	}
	panic("INFO has no " + name)
}

func (r *rig) waitForStat(name string, want int) {
	r.Helper()
	r.waitUntil(name+" is "+strconv.Itoa(want), func() bool { return r.stat(name) == want })
}

func (r *rig) held(key string) bool { return must(r.rdb.Exists(r.ctx, key).Result()) == 1 }

func (r *rig) occupy(key string) { r.ok(r.rdb.Do(r.ctx, "LOCK.ACQUIRE", key, "other", 600_000).Err()) }
func (r *rig) vacate(key string) { r.ok(r.rdb.Do(r.ctx, "LOCK.RELEASE", key, "other").Err()) }

// inBackground returns a function that waits for the work's error.
func inBackground(work func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() error { return <-done }
}
