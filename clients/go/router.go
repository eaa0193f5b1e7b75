package holdfast

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A pool is given up no sooner than this, so that a crowd of failing calls does not make one each.
	shortestPoolLife = 250 * time.Millisecond
	// A Cluster's lives longer, because its other shards may be well. Until then it only reloads its slot map.
	shortestClusterPoolLife = 5 * time.Second
)

// A router has a pool of connections to each primary, which it replaces when it fails.
type router struct {
	makePool poolMaker
	size     int
	maxIdle  time.Duration
	sockets  *sockets
	binds    bool // It carries one ephemeral grant.

	mu       sync.Mutex
	pool     *pool // Nil until it is needed.
	failures int
	closed   bool
}

type pool struct {
	redis.UniversalClient
	made  time.Time
	users int
}

// private returns a router with one connection of its own, which is never closed for being idle.
func (r *router) private() *router {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &router{makePool: r.makePool, size: 1, maxIdle: off, sockets: newSockets(), binds: true, failures: r.failures}
}

// process sends the request once, and reads its reply.
func (r *router) process(ctx context.Context, request *request) error {
	p := r.borrow()
	if p == nil {
		return ErrClosed
	}
	err := p.Process(ctx, request)
	if r.binds && (err == nil || errorCode(err) == "UNCONFIRMED") {
		r.sockets.bind()
	}
	_, cluster := p.UniversalClient.(*redis.ClusterClient)
	if code := errorCode(err); cluster && (code == "MOVED" || code == "ASK") {
		err = errors.New("the nodes disagree about the key's slot")
	}
	r.giveBack(p, transient(err) && err != redis.ErrPoolTimeout)
	return err
}

func (r *router) borrow() *pool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	if r.pool == nil {
		r.pool = &pool{UniversalClient: r.makePool(r.size, r.maxIdle, r.failures), made: time.Now()}
		r.sockets.adopt(r.pool.UniversalClient)
	}
	r.pool.users++
	return r.pool
}

// giveBack has go-redis find the primary again after a failure. The idle connections may all be
// silent, or lead to a deposed primary, so the pool is given up, and closed after its last call.
func (r *router) giveBack(p *pool, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failed && p == r.pool {
		age := time.Since(p.made)
		if cluster, ok := p.UniversalClient.(*redis.ClusterClient); ok && age < shortestClusterPoolLife {
			cluster.ReloadState(context.Background())
		} else if age > shortestPoolLife {
			r.pool = nil
			r.failures++
		}
	}
	if p.users--; p.users == 0 && p != r.pool {
		go p.Close() // It may have to wait for a silent Sentinel.
	}
}

func (r *router) close() {
	r.mu.Lock()
	p := r.pool
	r.pool, r.closed = nil, true
	r.mu.Unlock()
	if r.binds {
		r.sockets.close()
	}
	if p != nil {
		p.Close()
	}
}
