package holdfast

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

var errAbandoned = errors.New("the caller has gone")

// A request is a command that go-redis sends at most once, and that knows whether it was sent.
type request struct {
	*redis.Cmd
	written atomic.Bool
}

func newRequest(ctx context.Context, args []any) *request {
	r, last := &request{}, len(args)-1
	args[last] = lastArgument{ctx, r, args[last]}
	r.Cmd = redis.NewCmd(ctx, args...)
	r.SetFirstKeyPos(1)
	if args[0] == "LOCK.MACQUIRE" {
		r.SetFirstKeyPos(2)
	}
	return r
}

// NoRetry stops a Cluster client's own resends, which ignore MaxRetries.
func (*request) NoRetry() bool { return true }

// go-redis marshals the lastArgument when it has a connection, just before it writes.
type lastArgument struct {
	ctx     context.Context
	request *request
	value   any
}

// MarshalBinary sets the flag first. So if the flag is unset once the context has ended, nothing is ever sent.
func (a lastArgument) MarshalBinary() ([]byte, error) {
	a.request.written.Store(true)
	if a.ctx.Err() != nil {
		return nil, errAbandoned
	}
	return fmt.Append(nil, a.value), nil
}

func (a lastArgument) String() string { return fmt.Sprint(a.value) }

// errorCode is the first word of the server's error, or "" if this error is not the server's.
func errorCode(err error) string {
	reply, ok := errors.AsType[redis.Error](err)
	if !ok {
		return ""
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	return code
}

// transient reports whether sending again, perhaps to another node, may cure the error.
func transient(err error) bool {
	switch errorCode(err) {
	case "":
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return err != nil && !untrusted && !errors.Is(err, errAbandoned) && !errors.Is(err, ErrClosed)
	case "NOQUORUM", "UNCONFIRMED", "UNBLOCKED", "READONLY", "TRYAGAIN",
		"BUSY", "LOADING", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS":
		return true
	}
	return redis.IsMaxClientsError(err)
}

// gone reports whether the server has said that the grant is over.
func gone(err error) bool {
	code := errorCode(err)
	return code == "NOTHELD" || code == "WRONGTYPE"
}
