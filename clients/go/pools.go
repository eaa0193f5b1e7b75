package holdfast

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// A poolMaker copies the application's settings into a new go-redis client. Whatever says where to
// connect, and as whom, is kept. Its retries, timeouts, pool sizes, cache and limiter are not.
// failures counts the pools that were given up before this one.
type poolMaker func(size int, maxIdle time.Duration, failures int) redis.UniversalClient

const (
	// RESP2 has no pushes, so it has no client-side cache either.
	protocol    = 2
	bufferSize  = 4096
	readTimeout = longestSlice + patience
	// Waiting for a free connection must not use up a request's patience.
	poolTimeout = patience / 6
	off         = -1
)

func serverPools(base redis.Options) poolMaker {
	return func(size int, maxIdle time.Duration, _ int) redis.UniversalClient {
		o := base
		o.Protocol, o.ClientSideCache, o.ClientSideCacheConfig = protocol, nil, nil
		o.PushNotificationProcessor, o.Limiter, o.DisableIdentity = nil, nil, true
		o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
		o.MaxRetries, o.DialerRetries = off, 1
		o.ContextTimeoutEnabled, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = true, readTimeout, readTimeout, poolTimeout
		o.PoolSize, o.MaxConcurrentDials, o.PipelinePoolSize, o.PoolFIFO = size, size, off, false
		o.MinIdleConns, o.MaxIdleConns, o.MaxActiveConns, o.ConnMaxIdleTime, o.ConnMaxLifetime = 0, 0, 0, maxIdle, 0
		o.ReadBufferSize, o.WriteBufferSize = bufferSize, bufferSize
		if o.Addr == "FailoverClient" {
			// Its dialer asks a Sentinel, and leaves a silent one only if the dial outlasts its retries.
			o.DialTimeout = time.Minute
		}
		return redis.NewClient(&o)
	}
}

func sentinelPools(base redis.FailoverOptions) poolMaker {
	sentinels := slices.Clone(base.SentinelAddrs)
	return func(size int, maxIdle time.Duration, failures int) redis.UniversalClient {
		o := base
		// Given several, go-redis waits for a silent one, and then stays with one that may be cut off.
		o.SentinelAddrs = []string{sentinels[failures%len(sentinels)]}
		o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
		o.Protocol, o.PushNotificationProcessor, o.DisableIdentity = protocol, nil, true
		o.MaxRetries, o.DialerRetries, o.DialTimeout = off, 1, patience
		o.ContextTimeoutEnabled, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = true, readTimeout, readTimeout, poolTimeout
		o.PoolSize, o.MaxConcurrentDials, o.PipelinePoolSize, o.PoolFIFO = size, size, off, false
		o.MinIdleConns, o.MaxIdleConns, o.MaxActiveConns, o.ConnMaxIdleTime, o.ConnMaxLifetime = 0, 0, 0, maxIdle, 0
		o.ReadBufferSize, o.WriteBufferSize = bufferSize, bufferSize
		return redis.NewFailoverClient(&o)
	}
}

func clusterPools(base redis.ClusterOptions) poolMaker {
	// A new pool also starts from the nodes that others have lately found, since the given ones may be dead.
	var mu sync.Mutex
	var found []string
	adopt := func(node *redis.Client) {
		node.AddHook(briefMapQueries{})
		mu.Lock()
		defer mu.Unlock()
		if addr := node.Options().Addr; !slices.Contains(found, addr) && !slices.Contains(base.Addrs, addr) {
			found = append(found[max(len(found)-15, 0):], addr)
		}
	}
	return func(size int, maxIdle time.Duration, _ int) redis.UniversalClient {
		o := base
		mu.Lock()
		o.Addrs = slices.Concat(o.Addrs, found)
		mu.Unlock()
		o.ReadOnly, o.RouteByLatency, o.RouteRandomly, o.DisableRoutingPolicies = false, false, false, true
		o.Protocol, o.ClientSideCacheConfig, o.PushNotificationProcessor, o.DisableIdentity = protocol, nil, nil, true
		o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
		o.MaxRetries, o.MaxRedirects, o.DialerRetries, o.DialTimeout = off, 3, 1, patience
		o.ContextTimeoutEnabled, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = true, readTimeout, readTimeout, poolTimeout
		o.PoolSize, o.MaxConcurrentDials, o.PipelinePoolSize, o.PoolFIFO = size, size, off, false
		o.MinIdleConns, o.MaxIdleConns, o.MaxActiveConns, o.ConnMaxIdleTime, o.ConnMaxLifetime = 0, 0, 0, maxIdle, 0
		o.ReadBufferSize, o.WriteBufferSize = bufferSize, bufferSize
		cluster := redis.NewClusterClient(&o)
		cluster.OnNewNode(adopt)
		return cluster
	}
}

// briefMapQueries has go-redis soon ask another node for the slot map, if one is silent.
type briefMapQueries struct{}

func (briefMapQueries) DialHook(redis.DialHook) redis.DialHook { return nil }
func (briefMapQueries) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return nil
}

func (briefMapQueries) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "cluster" {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, patience/2)
			defer cancel()
		}
		return next(ctx, cmd)
	}
}
