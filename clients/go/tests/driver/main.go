// The conformance driver. tests/conformance/README.md has its protocol.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"holdfast.invalid/holdfast"
)

type fields = map[string]any

var (
	errUnsupported = errors.New("the Go client does not have this op")
	output         sync.Mutex
)

func main() {
	d := &driver{}
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var o order
		if err := json.Unmarshal(line, &o); err != nil {
			log.Fatal(err)
		}
		// The cancel may be the very next line.
		ctx, cancel := context.WithCancel(context.Background())
		d.cancels.Store(o.ID, cancel)
		go func() {
			reply, err := d.obey(ctx, o)
			d.cancels.Delete(o.ID)
			cancel()
			if err != nil {
				reply = fields{"error": kind(err), "message": err.Error()}
			} else if reply == nil {
				reply = fields{}
			}
			reply["id"] = o.ID
			write(reply)
		}()
	}
}

func kind(err error) string {
	switch {
	case errors.Is(err, errUnsupported):
		return "unsupported"
	case errors.Is(err, holdfast.ErrLost), errors.Is(err, holdfast.ErrUnlocked):
		return "lost"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, holdfast.ErrBusy):
		return "busy"
	case errors.Is(err, holdfast.ErrUnavailable):
		return "unavailable"
	}
	return "refused"
}

func write(line fields) {
	if line["at_us"] == nil {
		line["at_us"] = now()
	}
	output.Lock()
	defer output.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(line); err != nil {
		log.Fatal(err)
	}
}

func now() int64 {
	var t unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &t); err != nil {
		log.Fatal(err)
	}
	return t.Nano() / 1000
}

// Go hides its reading of CLOCK_MONOTONIC, so one moment is read in both ways.
var originMicros, origin = func() (int64, time.Time) {
	for {
		before, t := now(), time.Now()
		if now()-before < 50 {
			return before, t
		}
	}
}()

func micros(t time.Time) int64 { return originMicros + t.Sub(origin).Microseconds() }

// events turns the client's log of resends into events.
type events struct{ slog.Handler }

func (h events) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "holdfast: resending" {
		event := fields{"event": "resend"}
		record.Attrs(func(attr slog.Attr) bool {
			if attr.Key == "keys" || (attr.Key == "cause" && attr.Value.String() != "") {
				event[attr.Key] = attr.Value.Any()
			}
			return true
		})
		write(event)
	}
	return h.Handler.Handle(ctx, record)
}
