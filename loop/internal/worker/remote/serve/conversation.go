package serve

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/worker/remote/link"
	"taskwarden/loop/internal/worker/remote/wire"
)

// maxAsks is half of what a supervisor takes, as some may be on their way.
const maxAsks = 16

// conversation is a call during which both ends speak.
type conversation struct {
	stream *link.Stream
	// typed has what the person sends. It is closed when no more can come.
	typed chan wire.Control

	mu      sync.Mutex
	asked   int
	waiting map[int]chan wire.Reply
}

// converse routes such a call. Its context also ends when the supervisor says to stop.
func converse[In any](s *server, calls map[string]link.Handler, name wire.Call[In, wire.Ended], do func(context.Context, In, *conversation) (wire.Ended, error)) {
	calls[string(name)] = func(ctx context.Context, stream *link.Stream) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		c := &conversation{stream: stream, typed: make(chan wire.Control), waiting: map[int]chan wire.Reply{}}
		var end wire.Answer[wire.Ended]
		end.Fault = s.try(func() error {
			in, err := link.Receive[In](stream)
			if err == nil {
				go c.listen(ctx, stop)
				end.Value, err = do(ctx, in, c)
			}
			return err
		})
		if err := link.Send(stream, wire.Notice{Answer: &end}); err != nil {
			c.say(wire.Notice{Answer: &wire.Answer[wire.Ended]{Fault: &wire.Fault{Text: "the result cannot be sent: " + err.Error()}}})
		}
	}
}

// say cannot fail: a broken link ends the call's context.
func (c *conversation) say(notice wire.Notice) { _ = link.Send(c.stream, notice) }

func (c *conversation) listen(ctx context.Context, stop func()) {
	defer close(c.typed)
	defer stop()
	for {
		control, err := link.Receive[wire.Control](c.stream)
		switch {
		case err != nil || control.Stop:
			return
		case control.Reply != nil:
			if waiter := c.forget(control.Reply.Number); waiter != nil {
				waiter <- *control.Reply
			}
		default:
			select {
			case c.typed <- control:
			case <-ctx.Done():
			}
		}
	}
}

func (c *conversation) forget(number int) chan wire.Reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.waiting, number)
	return c.waiting[number]
}

// Call passes an agent's request on to the supervisor.
func (c *conversation) Call(ctx context.Context, method string, request json.RawMessage) (json.RawMessage, error) {
	if !json.Valid(request) {
		return nil, api.Errorf(api.ExitUsage, "the request is malformed")
	}
	c.mu.Lock()
	if len(c.waiting) >= maxAsks {
		c.mu.Unlock()
		return nil, errors.New("too many requests are open at once; wait for those to end")
	}
	c.asked++
	number, waiter := c.asked, make(chan wire.Reply, 1)
	c.waiting[number] = waiter
	c.mu.Unlock()
	c.say(wire.Notice{Ask: &wire.Ask{Number: number, Method: method, Body: request}})
	select {
	case reply := <-waiter:
		if reply.Error != nil {
			return nil, reply.Error
		}
		return reply.Body, nil
	case <-ctx.Done():
		c.say(wire.Notice{HangUp: number})
		c.forget(number)
		return nil, ctx.Err()
	}
}
