// Measures the client beside redsync, on one server, in alternating rounds.
package main

import (
	"context"
	"errors"
	"flag"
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

var (
	rounds = flag.Int("rounds", 5, "how many rounds each library gets")
	length = flag.Duration("length", 3*time.Second, "the length of a contended round; an uncontended one takes half")
)

// A locker waits for the lock for as long as that takes.
type locker func(key string) (unlock func() error, err error)

type result struct{ perSecond, longestWaitMillis float64 }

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
	flag.Parse()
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
	alone, crowd := compare(lockers, 1, 0, *length/2), compare(lockers, 32, time.Millisecond, *length)

	fmt.Printf("| Median of %d rounds | Holdfast | redsync | Ratio | Range of the ratio |\n|---|---|---|---|---|\n", *rounds)
	row("Uncontended pairs a second", alone, func(r result) float64 { return r.perSecond })
	row("32 contenders, 1 ms hold: grants a second", crowd, func(r result) float64 { return r.perSecond })
	row("32 contenders, 1 ms hold: longest wait, ms", crowd, func(r result) float64 { return r.longestWaitMillis })
	check(errors.Join(locks.Close(), rdb.Close(), bed.Close()))
}

func compare(lockers [2]locker, contenders int, hold, length time.Duration) (results [2][]result) {
	for _, lock := range lockers {
		measure(lock, contenders, hold, length/10) // Warms up.
	}
	for round := range *rounds {
		for turn := range lockers {
			which := (round + turn) % 2
			results[which] = append(results[which], measure(lockers[which], contenders, hold, length))
		}
	}
	return results
}

// measure counts only the grants within the round, so a library does not pay for its stragglers' sleep.
func measure(lock locker, contenders int, hold, length time.Duration) result {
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
	return result{float64(grants.Load()) / length.Seconds(), slices.Max(longest).Seconds() * 1000}
}

func row(title string, results [2][]result, figure func(result) float64) {
	var ours, theirs, ratios []float64
	for round := range results[0] {
		a, b := figure(results[0][round]), figure(results[1][round])
		ours, theirs, ratios = append(ours, a), append(theirs, b), append(ratios, a/b)
	}
	fmt.Printf("| %s | %.0f | %.0f | %.3f | %.3f to %.3f |\n",
		title, median(ours), median(theirs), median(ratios), slices.Min(ratios), slices.Max(ratios))
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
