package tests

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"holdfast.invalid/holdfast"
	"holdfast.invalid/holdfast/tests/testbed"
)

func TestLocksUseTheApplicationsTLSCredentialsProviderAndDatabase(t *testing.T) {
	t.Parallel()
	r, dir := startBed(t), t.TempDir()
	openssl := exec.Command("sh", "-c", `openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=node \
		-addext subjectAltName=IP:127.0.0.1 -keyout node.key -out node.crt && cp node.crt ca.crt`)
	openssl.Dir = dir
	r.ok(openssl.Run())
	port := r.order(order{"op": "port"}).Port
	server := r.order(order{"op": "server", "config": fmt.Sprintf(`tls-port %d
		tls-ca-cert-file %[2]s/ca.crt
		tls-cert-file %[2]s/node.crt
		tls-key-file %[2]s/node.key
		user app on >first ~app:* +select +lock.acquire +lock.renew +lock.release`, port, dir)})
	r.rdb = r.connect(&redis.Options{Addr: testbed.Addrs(server.Port)[0], DB: 2})

	var password atomic.Value
	password.Store("first")
	options := redis.Options{
		Addr: testbed.Addrs(port)[0], DB: 2, TLSConfig: must(testbed.MutualTLS(dir)),
		CredentialsProviderContext: func(context.Context) (string, string, error) { return "app", password.Load().(string), nil },
	}
	locks := r.client(r.connect(&options), holdfast.Config{})
	grant := must(locks.Lock(r.ctx, "app:k"))
	must(locks.Lock(r.ctx, "app:ephemeral", holdfast.Ephemeral(time.Minute)))
	equal(r, r.held("app:k") && r.held("app:ephemeral"), true)
	equal(r, redis.IsPermissionError(failure(locks.Lock(r.ctx, "other:k"))), true)

	password.Store("second")
	r.ok(r.rdb.ACLSetUser(r.ctx, "app", "resetpass", ">second").Err())
	r.ok(r.rdb.ClientKillByFilter(r.ctx, "USER", "app").Err())
	r.ok(grant.Renew(r.ctx, time.Minute))
	r.ok(grant.Unlock())

	distrustful := options
	distrustful.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	_, err := r.client(r.connect(&distrustful), holdfast.Config{}).Lock(r.ctx, "app:k")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	equal(r, untrusted, true)
}

type closedLimiter struct{}

func (closedLimiter) Allow() error       { return errors.New("the application's circuit is open") }
func (closedLimiter) ReportResult(error) {}

func TestLocksUseTheApplicationsDialerButNotItsTimeoutsLimiterOrCache(t *testing.T) {
	r := start(t)
	application := r.connect(&redis.Options{
		Addr: "only the dialer knows", ClientName: "app",
		Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, r.addr)
		},
		ReadTimeout: time.Nanosecond, Limiter: closedLimiter{}, ClientSideCacheConfig: &redis.ClientSideCacheConfig{},
	})
	must(r.client(application, holdfast.Config{}).Lock(r.ctx, "k"))
	equal(r, strings.Contains(must(r.rdb.ClientList(r.ctx).Result()), "name=app"), true)
	equal(r, r.stat("tracking_clients"), 0)
	equal(r, application.Options().ReadTimeout, time.Nanosecond)
}

// The conformance suite covers NewSentinel.
func TestTheApplicationsFailoverClientsFollowThePrimary(t *testing.T) {
	t.Parallel()
	r := startBed(t)
	group := r.order(order{"op": "sentinel", "replicas": 2})
	options := func() *redis.FailoverOptions {
		return &redis.FailoverOptions{MasterName: group.Service, SentinelAddrs: testbed.Addrs(group.Sentinels...), DB: 2}
	}
	var grants []*holdfast.Grant
	for _, rdb := range []redis.UniversalClient{redis.NewFailoverClient(options()), redis.NewFailoverClusterClient(options())} {
		t.Cleanup(func() { rdb.Close() })
		grant := must(r.client(rdb, holdfast.Config{}).Lock(r.ctx, "k", holdfast.Shared()))
		r.ok(grant.Renew(r.ctx, time.Hour))
		grants = append(grants, grant)
	}
	r.order(order{"op": "fail_over", "id": group.ID, "key": "k"})
	primary := r.order(order{"op": "primary", "id": group.ID, "key": "k"})
	r.rdb = r.connect(&redis.Options{Addr: testbed.Addrs(primary.Port)[0], DB: 2})
	for _, grant := range grants {
		r.ok(grant.Renew(r.ctx, time.Hour))
		equal(r, r.held("k"), true)
		r.ok(grant.Unlock())
	}
	equal(r, r.held("k"), false)
}

func TestASilentShardHoldsUpNoRenewalOnAnother(t *testing.T) {
	t.Parallel()
	r := startBed(t)
	cluster := r.order(order{"op": "cluster", "primaries": 2, "replicas": 0, "config": "cluster-require-full-coverage no"})
	r.rdb = r.connect(&redis.Options{Addr: testbed.Addrs(cluster.Ports...)[0]})
	r.ok(r.rdb.ConfigSet(r.ctx, "cluster-node-timeout", "600000").Err())
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: testbed.Addrs(cluster.Ports...), RouteRandomly: true})
	defer rdb.Close()
	locks := r.client(rdb, holdfast.Config{})
	lease := holdfast.Lease(4 * time.Second)
	// The first node serves {b}, and the second {a}.
	kept := must(locks.Lock(r.ctx, "{b}", lease))
	r.ok(kept.Renew(r.ctx, time.Millisecond))
	var last *holdfast.Grant
	for key := range 100 {
		last = must(locks.Lock(r.ctx, fmt.Sprint("{a}", key), lease))
	}
	r.order(order{"op": "pause", "port": cluster.Ports[1]})
	defer r.order(order{"op": "resume", "port": cluster.Ports[1]})
	<-last.Context().Done()
	r.ok(kept.Unlock())
}
