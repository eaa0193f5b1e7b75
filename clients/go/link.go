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

// A link is a pool of connections to each primary, which is replaced when it fails.
type link struct {
	makePool poolMaker
	size     int
	maxIdle  time.Duration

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

// private returns a link with one connection, which is never closed for being idle.
func (l *link) private() *link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &link{makePool: l.makePool, size: 1, maxIdle: off, failures: l.failures}
}

// process sends the request once, and reads its reply.
func (l *link) process(ctx context.Context, request *request) error {
	p := l.borrow()
	if p == nil {
		return ErrClosed
	}
	err := p.Process(ctx, request)
	_, cluster := p.UniversalClient.(*redis.ClusterClient)
	if code := errorCode(err); cluster && (code == "MOVED" || code == "ASK") {
		err = errors.New("the nodes disagree about the key's slot")
	}
	l.giveBack(p, transient(err) && err != redis.ErrPoolTimeout)
	return err
}

func (l *link) borrow() *pool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	if l.pool == nil {
		l.pool = &pool{UniversalClient: l.makePool(l.size, l.maxIdle, l.failures), made: time.Now()}
	}
	l.pool.users++
	return l.pool
}

// giveBack has go-redis find the primary again after a failure. The idle connections may all be
// silent, or lead to a deposed primary, so the pool is given up, and closed after its last call.
func (l *link) giveBack(p *pool, failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if failed && p == l.pool {
		age := time.Since(p.made)
		if cluster, ok := p.UniversalClient.(*redis.ClusterClient); ok && age < shortestClusterPoolLife {
			cluster.ReloadState(context.Background())
		} else if age > shortestPoolLife {
			l.pool = nil
			l.failures++
		}
	}
	if p.users--; p.users == 0 && p != l.pool {
		go p.Close() // It may have to wait for a silent Sentinel.
	}
}

func (l *link) close() {
	l.mu.Lock()
	p := l.pool
	l.pool, l.closed = nil, true
	l.mu.Unlock()
	if p != nil {
		p.Close()
	}
}
