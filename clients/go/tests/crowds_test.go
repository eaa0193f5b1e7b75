package tests

import (
	"context"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"holdfast.invalid/holdfast"
)

// These tests run alone, since they count goroutines or keep the machine busy.

func TestAThousandWaitersStarveNeitherTheApplicationNorARenewal(t *testing.T) {
	const crowd, lease = 1000, 3 * time.Second
	for name, keys := range map[string]int{"one key": 1, "a key each": crowd} {
		t.Run(name, func(t *testing.T) {
			r := startAlone(t)
			application := r.connect(&redis.Options{Addr: r.addr, PoolSize: 1, MaxRetries: -1})
			locks := r.client(application, holdfast.Config{})
			for key := range keys {
				r.occupy(strconv.Itoa(key))
			}
			renewed := must(locks.Lock(r.ctx, "renewed", holdfast.Lease(lease)))
			var waiters sync.WaitGroup
			defer waiters.Wait()
			defer locks.Close()
			var holders [crowd]atomic.Int32
			for waiter := range crowd {
				key := waiter % keys
				waiters.Go(func() {
					err := locks.Do(r.ctx, strconv.Itoa(key), func(context.Context, *holdfast.Grant) error {
						defer holders[key].Add(-1)
						if holders[key].Add(1) != 1 {
							t.Error("two holders")
						}
						return nil
					})
					if err != nil {
						t.Error(err)
					}
				})
			}
			for key := range keys {
				r.waitUntil("the key has a waiter", func() bool {
					info := must(r.rdb.Do(r.ctx, "LOCK.INFO", key).Result()).(map[any]any)
					return info["waiter-count"].(int64) > 0
				})
			}

			crowded := time.Now()
			r.waitUntil("a whole lease has been renewed in the crowd", func() bool {
				r.ok(application.Incr(r.ctx, "counter").Err())
				r.ok(must(locks.Lock(r.ctx, "free")).Unlock())
				r.ok(renewed.Err())
				if connections := r.stat("blocked_clients"); connections > min(8*keys, 128)+8 {
					t.Errorf("%d connections wait", connections)
				}
				return renewed.Until().After(crowded.Add(2 * lease))
			})
			for key := range keys {
				r.vacate(strconv.Itoa(key))
			}
			waiters.Wait()
			r.ok(renewed.Unlock())
		})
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
