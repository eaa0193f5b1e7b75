// Package testbed starts real servers, through the program that HOLDFAST_TESTBED names.
package testbed

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// An Order is one of those in tests/testkit/src/bin/holdfast-testbed/orders.rs.
type Order = map[string]any

// A Reply has the fields of every kind of reply.
type Reply struct {
	ID, Port         int
	Ports, Sentinels []int
	Service, Error   string
}

// A Testbed stops all that it has started when it is closed.
type Testbed struct {
	process *exec.Cmd
	input   io.WriteCloser
	output  *json.Decoder
}

// Start starts the program, with no servers yet.
func Start() (*Testbed, error) {
	path := os.Getenv("HOLDFAST_TESTBED")
	if path == "" {
		return nil, errors.New("HOLDFAST_TESTBED is not set: run this through make")
	}
	process := exec.Command(path)
	process.Stderr = os.Stderr
	input, inputErr := process.StdinPipe()
	output, outputErr := process.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	return &Testbed{process, input, json.NewDecoder(output)}, process.Start()
}

// Do carries out one order.
func (b *Testbed) Do(order Order) (reply Reply, err error) {
	if err := json.NewEncoder(b.input).Encode(order); err != nil {
		return reply, err
	}
	if err = b.output.Decode(&reply); reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, err
}

// Close fails if the module has panicked.
func (b *Testbed) Close() error {
	return errors.Join(b.input.Close(), b.process.Wait())
}

// Addrs gives each port's address.
func Addrs(ports ...int) (addrs []string) {
	for _, port := range ports {
		addrs = append(addrs, fmt.Sprintf("127.0.0.1:%d", port))
	}
	return addrs
}

// MutualTLS trusts only the directory's ca.crt, and shows its node.crt.
func MutualTLS(dir string) (*tls.Config, error) {
	authority, authorityErr := os.ReadFile(filepath.Join(dir, "ca.crt"))
	certificate, certificateErr := tls.LoadX509KeyPair(filepath.Join(dir, "node.crt"), filepath.Join(dir, "node.key"))
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{certificate}}
	config.RootCAs.AppendCertsFromPEM(authority)
	return config, errors.Join(authorityErr, certificateErr)
}
