package holdfast

import (
	"context"
	"sync"
	"time"
)

// waitQueues lets a few goroutines in at a time for each name, in the order in which they came.
type waitQueues struct {
	width  int
	mu     sync.Mutex
	queues map[string]*queue
}

type queue struct {
	inside chan struct{}
	users  int // Inside or waiting.
}

func newWaitQueues(width int) *waitQueues {
	return &waitQueues{width: width, queues: map[string]*queue{}}
}

// take waits for a turn until the deadline, or until ctx ends. Either way, the caller must call leave.
func (t *waitQueues) take(ctx context.Context, name string, deadline time.Time) (leave func(), taken bool) {
	q := t.count(name, +1)
	select {
	case q.inside <- struct{}{}:
		return func() { <-q.inside; t.count(name, -1) }, true
	case <-ctx.Done():
	case <-time.After(time.Until(deadline)):
	}
	return func() { t.count(name, -1) }, false
}

func (t *waitQueues) count(name string, change int) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.queues[name]
	if q == nil {
		q = &queue{inside: make(chan struct{}, t.width)}
		t.queues[name] = q
	}
	if q.users += change; q.users == 0 {
		delete(t.queues, name)
	}
	return q
}

// load is above 1 if some have to wait for their turn.
func (t *waitQueues) load(name string) float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q := t.queues[name]; q != nil {
		return float64(q.users) / float64(t.width)
	}
	return 0
}
