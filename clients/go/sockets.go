package holdfast

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

// sockets are the connections beneath go-redis's pools. go-redis closes a connection after a
// failure, but two kinds must stay open:
//
//   - One that carries an unanswered acquire. If the caller gives up, the undoing is written behind it.
//   - One to which an ephemeral grant may be bound. To close it would cut the grant short.
type sockets struct {
	mu   sync.Mutex
	open map[*socket]bool
	// The owners whose acquire is under way, each with the socket that is kept for it, or nil.
	acquires map[string]*socket
	closed   bool
}

func newSockets() *sockets {
	return &sockets{open: map[*socket]bool{}, acquires: map[string]*socket{}}
}

// adopt takes in each connection that the client makes from now on.
func (set *sockets) adopt(client redis.UniversalClient) {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(set) })
	} else {
		client.AddHook(set)
	}
}

func (*sockets) ProcessHook(redis.ProcessHook) redis.ProcessHook                         { return nil }
func (*sockets) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook { return nil }

func (set *sockets) DialHook(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		s := &socket{Conn: conn, set: set}
		set.mu.Lock()
		defer set.mu.Unlock()
		set.open[s] = true
		// With this method, go-redis can see that the server has closed an idle connection.
		if raw, ok := conn.(syscall.Conn); ok {
			return rawSocket{s, raw}, nil
		}
		return s, nil
	}
}

// beginAcquire must be followed by endAcquire.
func (set *sockets) beginAcquire(owner string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.acquires[owner] = nil
}

// endAcquire writes the undoing, if there is any, behind each of the owner's unanswered requests.
func (set *sockets) endAcquire(owner string, undo [][]any) {
	var unanswered []*socket
	set.mu.Lock()
	if undo != nil {
		for s := range set.open {
			if s.abandon(owner) {
				unanswered = append(unanswered, s)
			}
		}
	} else if kept := set.acquires[owner]; kept != nil {
		set.discard(kept)
	}
	delete(set.acquires, owner)
	set.mu.Unlock()

	for _, s := range unanswered {
		s.writeLast(undo)
		set.mu.Lock()
		set.discard(s)
		set.mu.Unlock()
	}
}

// bind notes that the server may have bound the ephemeral grant to the connection that is in use.
func (set *sockets) bind() {
	set.mu.Lock()
	defer set.mu.Unlock()
	for s := range set.open {
		s.bound = s.bound || !(s.dropped || set.closed)
	}
}

// closeEarlier is for when each of the grant's keys is bound to the connection that is in use.
func (set *sockets) closeEarlier() {
	set.mu.Lock()
	defer set.mu.Unlock()
	for s := range set.open {
		if s.bound && s.dropped {
			set.discard(s)
		}
	}
}

// close is for when the ephemeral grant is over.
func (set *sockets) close() {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.closed = true
	for s := range set.open {
		set.discard(s)
	}
}

// discard must be called with the mutex held.
func (set *sockets) discard(s *socket) {
	delete(set.open, s)
	go s.Conn.Close() // With TLS, it may have to wait for a silent server.
}

// A socket remembers the request that it has yet to get a reply to.
type socket struct {
	net.Conn
	set *sockets
	// The set's mutex guards these two.
	bound   bool
	dropped bool // go-redis has closed it.

	mu        sync.Mutex
	request   []byte
	whole     bool // All of the request has been written.
	abandoned bool
}

type rawSocket struct {
	*socket
	raw syscall.Conn
}

func (s rawSocket) SyscallConn() (syscall.RawConn, error) { return s.raw.SyscallConn() }

func (s *socket) Write(data []byte) (int, error) {
	s.mu.Lock()
	s.request, s.whole = append(s.request, data...), false
	s.mu.Unlock()
	return s.Conn.Write(data)
}

func (s *socket) Read(into []byte) (int, error) {
	s.mu.Lock()
	s.whole = true
	s.mu.Unlock()
	count, err := s.Conn.Read(into)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.abandoned {
		return 0, errAbandoned
	}
	if !os.IsTimeout(err) {
		s.request = s.request[:0]
	}
	return count, err
}

// Close is called by go-redis.
func (s *socket) Close() error {
	set := s.set
	set.mu.Lock()
	defer set.mu.Unlock()
	if s.dropped = true; s.bound {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for owner, earlier := range set.acquires {
		if s.awaits(owner) {
			if set.acquires[owner] = s; earlier != nil && earlier != s {
				set.discard(earlier)
			}
			return nil
		}
	}
	set.discard(s)
	return nil
}

// awaits must be called with the mutex held. An owner ends in a UUID, so no other request has it.
func (s *socket) awaits(owner string) bool {
	return s.whole && !s.abandoned && bytes.Contains(s.request, []byte(owner))
}

// abandon reports whether the socket awaits a reply for this owner. If so, go-redis never gets that reply.
func (s *socket) abandon(owner string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	awaits := s.awaits(owner)
	s.abandoned = s.abandoned || awaits
	return awaits
}

// writeLast ignores a failure, because the release is also sent in the background.
func (s *socket) writeLast(commands [][]any) {
	var data []byte
	for _, args := range commands {
		data = fmt.Appendf(data, "*%d\r\n", len(args))
		for _, arg := range args {
			word := fmt.Sprint(arg)
			data = fmt.Appendf(data, "$%d\r\n%s\r\n", len(word), word)
		}
	}
	// It waits only if the buffers are full.
	s.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	s.Conn.Write(data)
}
