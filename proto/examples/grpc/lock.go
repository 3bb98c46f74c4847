// Locks an order, works on it and releases it, again and again. See docs/languages.md.
//
//	./lock HOST,HOST CERTIFICATE_FOLDER ORDER SECONDS_OF_WORK
package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "enq/enqv1"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/health" // Without it, healthCheckConfig does nothing.
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

const ttl = 10 * time.Second

var sockets sync.Map // By the host's address.

func connect(hosts []string, folder string) pb.LocksClient {
	// Every host's certificate has the name "localhost".
	config := &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool(),
		Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(folder+"/cert.pem", folder+"/key.pem"))}}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(folder + "/ca.pem")))
	var state resolver.State
	for _, host := range hosts {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: net.JoinHostPort(host, "3200")})
	}
	list := manual.NewBuilderWithScheme("enq")
	list.InitialState(state)
	return pb.NewLocksClient(must(grpc.Dial("enq:///localhost", grpc.WithResolvers(list),
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithDefaultServiceConfig(string(must(os.ReadFile("service_config.json")))),
		grpc.WithConnectParams(grpc.ConnectParams{MinConnectTimeout: 20 * time.Second, Backoff: backoff.Config{
			BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: time.Second}),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err == nil {
				sockets.Store(socket.RemoteAddr().String(), socket)
			}
			return socket, err
		}))))
}

// call repeats a request until `end`. Keepalive takes 10 s to notice a frozen host, so this hangs up
// on one whose answer is a second late.
func call[Q, A any](method func(context.Context, Q, ...grpc.CallOption) (A, error), request Q,
	wait time.Duration, end time.Time) (A, error) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		var host peer.Peer
		ctx, cancel := context.WithTimeout(context.Background(), wait+time.Second)
		answer, err := method(ctx, request, grpc.Peer(&host))
		cancel()
		code := status.Code(err)
		if socket, ok := sockets.Load(fmt.Sprint(host.Addr)); ok && code == codes.DeadlineExceeded {
			socket.(net.Conn).Close()
		}
		if code != codes.DeadlineExceeded && code != codes.Unavailable || time.Now().After(end) {
			return answer, err
		}
	}
}

// withLock holds the lock while `work` runs, and renews it in the background. The work calls
// `check` before each step.
func withLock(locks pb.LocksClient, lock *pb.Lock, patience time.Duration,
	work func(token uint64, check func() error) error) error {
	var grant atomic.Pointer[pb.Grant]
	var safeUntil atomic.Pointer[time.Time]
	accept := func(started time.Time, latest *pb.Grant, left *durationpb.Duration) {
		until := started.Add(left.AsDuration() * 9 / 10)
		grant.Store(latest)
		safeUntil.Store(&until)
	}
	renew := func() error {
		started, request := time.Now(), &pb.RenewRequest{Grant: grant.Load(), Ttl: durationpb.New(ttl)}
		answer, err := call(locks.Renew, request, 0, started.Add(ttl/2))
		if err == nil {
			accept(started, answer.Grant, answer.TimeLeft)
		}
		return err
	}

	owner, end := make([]byte, 16), time.Now().Add(patience)
	must(rand.Read(owner))
	// A frozen host is noticed only after the wait, so the first waits are short.
	for wait := 250 * time.Millisecond; grant.Load() == nil; wait *= 2 {
		if left := time.Until(end); wait > left && left > 0 {
			wait = left
		}
		started := time.Now()
		answer, err := call(locks.Acquire, &pb.AcquireRequest{Owner: fmt.Sprintf("%x", owner),
			Locks: []*pb.Lock{lock}, Ttl: durationpb.New(ttl), Wait: durationpb.New(wait)}, wait, end)
		if err == nil {
			accept(started, answer.Grant, answer.TimeLeft)
		} else if status.Code(err) != codes.Aborted || time.Now().After(end) {
			return err
		}
	}
	if time.Until(*safeUntil.Load()) < ttl/2 { // The wait has used it up.
		if err := renew(); err != nil {
			return err
		}
	}
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(ttl / 5):
				if status.Code(renew()) == codes.NotFound { // After any other error, the next may succeed.
					safeUntil.Store(&time.Time{})
				}
			}
		}
	}()
	failure := func() error {
		defer close(done) // Also after a panic.
		return work(grant.Load().Token, func() error {
			if time.Now().After(*safeUntil.Load()) {
				return errors.New("the lock is lost")
			}
			return nil
		})
	}()
	_, err := call(locks.Release, &pb.ReleaseRequest{Grant: grant.Load()}, 0, time.Now().Add(ttl))
	if failure != nil {
		return failure
	}
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	locks := connect(strings.Split(os.Args[1], ","), os.Args[2])
	order, duration := &pb.Lock{Name: "ORDER", Argument: os.Args[3]}, must(time.ParseDuration(os.Args[4]+"s"))
	for {
		must(0, withLock(locks, order, 30*time.Second, func(token uint64, check func() error) error {
			// Send the token with each write, so that the store can refuse an earlier holder.
			fmt.Println("go begins with token", token)
			for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
				if err := check(); err != nil {
					return err
				}
			}
			fmt.Println("go ends with token", token)
			return nil
		}))
	}
}
