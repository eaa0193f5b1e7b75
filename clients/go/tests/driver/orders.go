package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"holdfast.invalid/holdfast"
	"holdfast.invalid/holdfast/tests/testbed"
)

type order struct {
	ID, Order int64
	Op        string

	URLs           []string
	Retry          int64  `json:"retry_ms"`
	TLSDir         string `json:"tls_dir"`
	Label, Service string
	Cluster        bool

	Grant, Key    string
	Keys          []string
	Shared        bool
	Limit, Weight *int
	Watchdog      *bool
	Wait          int64  `json:"wait_ms"`
	Lease         *int64 `json:"lease_ms"`
	Linger        *int64 `json:"linger_ms"`
	MinHold       *int64 `json:"min_hold_ms"`
	MaxHold       *int64 `json:"max_hold_ms"`
}

type driver struct {
	locks                    atomic.Pointer[holdfast.Client]
	cancels, grants, watches sync.Map
}

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func (d *driver) obey(ctx context.Context, o order) (fields, error) {
	switch o.Op {
	case "connect":
		locks, err := connect(o)
		d.locks.Store(locks)
		return nil, err
	case "acquire":
		return d.acquire(ctx, o)
	case "cancel":
		if cancel, ok := d.cancels.Load(o.Order); ok {
			cancel.(context.CancelFunc)()
		}
		return nil, nil
	case "next_leader":
		return d.nextLeader(o.Key)
	case "renew", "release", "status", "await_loss":
		if grant, ok := d.grants.Load(o.Grant); ok {
			return useGrant(ctx, o, grant.(*holdfast.Grant))
		}
		return nil, fmt.Errorf("no grant is named %q", o.Grant)
	}
	return nil, errUnsupported
}

func connect(o order) (*holdfast.Client, error) {
	var first *redis.Options
	var addrs []string
	for _, url := range o.URLs {
		parsed, err := redis.ParseURL(url)
		if err != nil {
			return nil, err
		}
		first, addrs = cmp.Or(first, parsed), append(addrs, parsed.Addr)
	}
	options := redis.UniversalOptions{
		Addrs: addrs, MasterName: o.Service, IsClusterMode: o.Cluster,
		Username: first.Username, Password: first.Password, DB: first.DB, TLSConfig: first.TLSConfig,
		SentinelUsername: first.Username, SentinelPassword: first.Password,
	}
	if o.TLSDir != "" {
		var err error
		if options.TLSConfig, err = testbed.MutualTLS(o.TLSDir); err != nil {
			return nil, err
		}
	}
	handler := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})
	config := &holdfast.Config{Label: o.Label, Timeout: ms(o.Retry), Logger: slog.New(events{handler})}
	if o.Service != "" {
		return holdfast.NewSentinel(options.Failover(), config)
	}
	return holdfast.New(redis.NewUniversalClient(&options), config)
}

func (d *driver) acquire(ctx context.Context, o order) (fields, error) {
	options := []holdfast.Option{holdfast.Also(o.Keys[1:]...), holdfast.Wait(ms(o.Wait))}
	span := func(option func(time.Duration) holdfast.Option, millis *int64) {
		if millis != nil {
			options = append(options, option(ms(*millis)))
		}
	}
	span(holdfast.Lease, o.Lease)
	span(holdfast.Ephemeral, o.Linger)
	span(holdfast.MinHold, o.MinHold)
	span(holdfast.MaxHold, o.MaxHold)
	if o.Shared {
		options = append(options, holdfast.Shared())
	}
	if o.Limit != nil || o.Weight != nil {
		options = append(options, holdfast.Permits(*cmp.Or(o.Weight, new(1)), *cmp.Or(o.Limit, new(0))))
	}
	if o.Watchdog != nil && !*o.Watchdog {
		options = append(options, holdfast.ManualRenewal())
	}
	grant, err := d.locks.Load().Lock(ctx, o.Keys[0], options...)
	if err != nil {
		return nil, err
	}
	d.grants.Store(o.Grant, grant)
	return fields{"owner": grant.Owner(), "tokens": grant.Tokens(), "until_us": micros(grant.Until())}, nil
}

func useGrant(ctx context.Context, o order, grant *holdfast.Grant) (fields, error) {
	switch o.Op {
	case "renew":
		err := grant.Renew(ctx, ms(*o.Lease))
		return fields{"until_us": micros(grant.Until())}, err
	case "release":
		return nil, grant.Unlock()
	case "status":
		at := now()
		return fields{"at_us": at, "lost": errors.Is(grant.Err(), holdfast.ErrLost), "until_us": micros(grant.Until())}, nil
	}
	<-grant.Context().Done()
	if err := grant.Err(); !errors.Is(err, holdfast.ErrLost) {
		return nil, err
	}
	return nil, nil
}

func (d *driver) nextLeader(key string) (fields, error) {
	next, ok := d.watches.Load(key)
	if !ok {
		next, _ = iter.Pull2(d.locks.Load().Watch(context.Background(), key))
		d.watches.Store(key, next)
	}
	leader, err, _ := next.(func() (holdfast.Leader, error, bool))()
	if leader.Token == 0 {
		return fields{"token": 0, "owner": nil}, err
	}
	return fields{"token": leader.Token, "owner": leader.Owner}, err
}
