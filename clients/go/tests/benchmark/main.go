// Measures the client beside redsync, in alternating rounds, and prints a row of the docs for each.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"holdfast.invalid/holdfast"
	"holdfast.invalid/holdfast/tests/testbed"
)

const (
	rounds = 5
	length = 2 * time.Second
)

// A locker waits for the lock for as long as that takes.
type locker func(key string) (unlock func() error, err error)

// The rates of a library's rounds, and the longest wait in any of them.
type result struct {
	perSecond   []float64
	longestWait time.Duration
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	bed := must(testbed.Start())
	server := must(bed.Do(testbed.Order{"op": "server"}))
	rdb := redis.NewClient(&redis.Options{Addr: testbed.Addrs(server.Port)[0]})
	locks, mutexes := must(holdfast.New(rdb, nil)), redsync.New(goredis.NewPool(rdb))
	// A program's context can usually be cancelled, which costs a little.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	lockers := [2]locker{
		func(key string) (func() error, error) {
			grant, err := locks.Lock(ctx, key)
			return grant.Unlock, err
		},
		func(key string) (func() error, error) {
			// Its other settings are the defaults. With 32 tries, a starved contender would fail.
			mutex := mutexes.NewMutex(key, redsync.WithTries(math.MaxInt))
			return func() error { _, err := mutex.UnlockContext(ctx); return err }, mutex.LockContext(ctx)
		},
	}
	alone, noHold, held := compare(lockers, 1, 0), compare(lockers, 32, 0), compare(lockers, 32, time.Millisecond)
	for i, name := range []string{"Holdfast", "redsync"} {
		fmt.Printf("| Go: %s | %s | %s | %s | %s |\n", name,
			alone[i].median(), noHold[i].median(), held[i].median(), thousands(held[i].longestWait.Milliseconds()))
	}
	check(errors.Join(locks.Close(), rdb.Close(), bed.Close()))
}

func compare(lockers [2]locker, contenders int, hold time.Duration) (results [2]result) {
	for _, lock := range lockers {
		new(result).measure(lock, contenders, hold, length/10) // Warms up.
	}
	for round := range rounds {
		for turn := range lockers {
			which := (round + turn) % 2
			results[which].measure(lockers[which], contenders, hold, length)
		}
	}
	return results
}

// measure adds a round. It counts only the grants within it, so a library does not pay for its stragglers' sleep.
func (r *result) measure(lock locker, contenders int, hold, length time.Duration) {
	var all sync.WaitGroup
	var grants, holders atomic.Int64
	longest, end := make([]time.Duration, contenders), time.Now().Add(length)
	for i := range contenders {
		all.Go(func() {
			for asked := time.Now(); asked.Before(end); asked = time.Now() {
				unlock := must(lock("benchmark"))
				longest[i] = max(longest[i], time.Since(asked))
				if holders.Add(1) != 1 {
					log.Fatal("two holders at once")
				}
				if time.Now().Before(end) {
					grants.Add(1)
				}
				time.Sleep(hold)
				holders.Add(-1)
				check(unlock())
			}
		})
	}
	all.Wait()
	r.perSecond = append(r.perSecond, float64(grants.Load())/length.Seconds())
	r.longestWait = max(r.longestWait, slices.Max(longest))
}

func (r *result) median() string {
	return thousands(int64(slices.Sorted(slices.Values(r.perSecond))[rounds/2]))
}

func thousands(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
