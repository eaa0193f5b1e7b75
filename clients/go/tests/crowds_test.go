package tests

import (
	"context"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"time"

	"holdfast.invalid/holdfast"
)

func TestMoreWaitersThanWaitConnectionsTakeTurnsAndAllGetIn(t *testing.T) {
	r := start(t)
	locks := r.client(r.rdb, holdfast.Config{WaitConnections: 2})
	keys := strings.Split("abcdefghij", "")
	var waits []func() error
	for _, key := range keys {
		r.occupy(key)
		waits = append(waits, inBackground(func() error { return failure(locks.Lock(r.ctx, key)) }))
	}
	for _, key := range keys {
		r.waitUntil("the key has a waiter", func() bool {
			info := must(r.rdb.Do(r.ctx, "LOCK.INFO", key).Result()).(map[any]any)
			return info["waiter-count"].(int64) > 0
		})
		equal(r, r.stat("blocked_clients") <= 2, true)
	}
	for _, key := range keys {
		r.vacate(key)
	}
	for _, wait := range waits {
		r.ok(wait())
	}
}

// goroutines counts those that run the client's code or go-redis's.
func goroutines() (count int) {
	var stacks strings.Builder
	pprof.Lookup("goroutine").WriteTo(&stacks, 2)
	for stack := range strings.SplitSeq(stacks.String(), "\n\n") {
		if strings.Contains(stack, "holdfast.invalid/holdfast.") || strings.Contains(stack, "go-redis") {
			count++
		}
	}
	return count
}

// It runs alone, since it counts goroutines.
func TestNoGoroutineOutlastsItsCallAndNoConnectionTheClient(t *testing.T) {
	r := startAlone(t)
	r.occupy("busy")
	before := goroutines()
	for round := range 40 {
		var options []holdfast.Option
		if round%2 == 0 {
			options = append(options, holdfast.Ephemeral(time.Minute))
		}
		ctx, cancel := context.WithTimeout(r.ctx, time.Duration(round)*200*time.Microsecond)
		r.is(failure(r.locks.Lock(ctx, "busy", options...)), context.DeadlineExceeded)
		cancel()
		r.ok(must(r.locks.Lock(r.ctx, "k", options...)).Unlock())
		// Nobody unlocks this one.
		<-must(r.locks.Lock(r.ctx, strconv.Itoa(round), append(options, holdfast.MaxHold(time.Millisecond))...)).Context().Done()
	}
	must(r.locks.Lock(r.ctx, "held", holdfast.Ephemeral(time.Minute)))
	r.waitForStat("lock_waiters", 0)
	r.waitUntil("the goroutines have ended", func() bool { return goroutines() <= before })
	r.ok(r.locks.Close())
	r.waitForStat("connected_clients", 1)
}
