package link

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// cable swallows all once it is cut.
type cable struct {
	io.Writer
	cut *atomic.Bool
}

func (c cable) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return len(p), nil
	}
	return c.Writer.Write(p)
}

// connect runs both ends, on the clock of a synctest.
func connect(t *testing.T, handler Handler) (client *Client, cut *atomic.Bool, served chan error) {
	cut, served = new(atomic.Bool), make(chan error, 1)
	there, out := io.Pipe()
	in, back := io.Pipe()
	go func() {
		served <- Serve(t.Context(), there, cable{back, cut}, map[string]Handler{"call": handler})
	}()
	client, err := Connect(in, cable{out, cut})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		client.Break(ErrClosed)
		there.Close()
		in.Close()
		time.Sleep(time.Minute)
	})
	return client, cut, served
}

func TestAWorkerEndsItsWorkBeforeItIsGivenUpAndALateResultIsNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stopped atomic.Int64
		client, cut, served := connect(t, func(ctx context.Context, s *Stream) {
			<-ctx.Done()
			stopped.Store(time.Now().Unix())
			_ = Send(s, "late")
		})
		s := client.Open(t.Context(), "call")
		defer s.Close()
		if time.Sleep(2 * time.Minute); client.Life().Err() != nil || stopped.Load() != 0 {
			t.Fatalf("a link with nothing to say has ended: %v", context.Cause(client.Life()))
		}
		cut.Store(true)
		began := time.Now()
		if got, err := Receive[string](s); err == nil {
			t.Fatalf("got %q", got)
		}
		work, givenUp := time.Unix(stopped.Load(), 0).Sub(began), time.Since(began)
		// A last sign of life that comes just after a glance is counted from the next one.
		const glance = 1500 * time.Millisecond
		if work < 15*time.Second || work+windUp > givenUp || givenUp > 30*time.Second+glance {
			t.Errorf("the work ended after %s, and was given up after %s", work, givenUp)
		}
		if there, here := <-served, context.Cause(client.Life()); !strings.Contains(there.Error(), "silent for 20s") || !strings.Contains(here.Error(), "silent for 30s") {
			t.Errorf("got %v and %v", there, here)
		}
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAMessageIsBounded(t *testing.T) {
	s := &Stream{in: bufio.NewReaderSize(endless{}, MaxMessage/2+1)}
	if _, err := Receive[string](s); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestAGreetingIsFoundAfterABanner(t *testing.T) {
	var hello strings.Builder
	_ = Greet(&hello, Greeting{"1.ab", "of an unknown commit"})
	for printed, want := range map[string]string{
		hello.String(): "", "Welcome\r\n\x1b[1mNo mail." + hello.String(): "", strings.Repeat("x", 9000) + hello.String(): "",
		strings.Repeat("motd\n", 20_000) + hello.String(): "over 64 KiB",
		strings.ReplaceAll(hello.String(), "\n", "\r\n"):  "leave out -t",
		"This account is not available.\n":                "has closed",
	} {
		in := bufio.NewReader(strings.NewReader(printed + "rest"))
		got, _, err := AwaitGreeting(in)
		if rest, _ := io.ReadAll(in); want == "" && (err != nil || got != Greeting{"1.ab", "of an unknown commit"} || string(rest) != "rest") {
			t.Errorf("%.30q: got %+v, %v, and then %.30q", printed, got, err, rest)
		} else if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%.30q: got %v, want %q", printed, err, want)
		}
	}
}
