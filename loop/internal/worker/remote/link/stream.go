package link

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// MaxMessage bounds a message, in bytes.
const MaxMessage = 96 << 20

// ErrTooLarge refuses a message at either end.
var ErrTooLarge = fmt.Errorf("a message is over %d MiB", MaxMessage>>20)

// Stream carries messages as lines of JSON, and after them plain bytes. Sending is safe for concurrent use.
type Stream struct {
	in               *bufio.Reader
	mu               sync.Mutex
	out              io.Writer
	closeSend, close func()
}

func newStream(in io.Reader, out io.Writer) *Stream {
	return &Stream{in: bufio.NewReader(in), out: out}
}

func (s *Stream) Read(p []byte) (int, error) { return s.in.Read(p) }

func (s *Stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(p)
}

// Send writes one message.
func Send[T any](s *Stream, message T) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(message); err != nil {
		return err
	}
	if line.Len() > MaxMessage {
		return ErrTooLarge
	}
	_, err := s.Write(line.Bytes())
	return err
}

// Receive reads one message.
func Receive[T any](s *Stream) (message T, err error) {
	var line []byte
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		if part, err = s.in.ReadSlice('\n'); len(line)+len(part) > MaxMessage {
			return message, ErrTooLarge
		}
		line = append(line, part...)
	}
	if err == nil {
		err = json.Unmarshal(line, &message)
	}
	return message, err
}

// CloseSend ends what a client sends.
func (s *Stream) CloseSend() { s.closeSend() }

// Close gives a client's stream up, which ends its handler's context.
func (s *Stream) Close() { s.close() }
