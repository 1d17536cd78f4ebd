package link

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Greeting is a worker's first line. Its form never changes, so that any two versions can tell that they differ.
type Greeting struct{ Protocol, Version string }

const greetingStart = "taskwarden-worker "

// maxBanner bounds what a login may print before the greeting, in bytes.
const maxBanner = 64 << 10

// Greet starts on a line of its own, whatever came before.
func Greet(out io.Writer, g Greeting) error {
	_, err := fmt.Fprintf(out, "\n%s%s %s\n", greetingStart, g.Protocol, g.Version)
	return err
}

// AwaitGreeting reads past a banner. Without a greeting it returns the last line that it saw, and ErrClosed if no more came.
func AwaitGreeting(in *bufio.Reader) (g Greeting, last string, err error) {
	for seen := 0; seen <= maxBanner; {
		part, err := in.ReadSlice('\n')
		seen += len(part)
		line := string(part)
		if rest, greets := strings.CutPrefix(line, greetingStart); greets && err == nil {
			if strings.HasSuffix(rest, "\r\n") {
				return g, "", errors.New("its command gives it a terminal, which would damage what is sent; leave out -t")
			}
			g.Protocol, g.Version, _ = strings.Cut(strings.TrimSpace(rest), " ")
			return g, "", nil
		}
		if line = strings.TrimSpace(line); line != "" {
			last = line
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return g, last, ErrClosed
		}
	}
	return g, last, fmt.Errorf("it printed over %d KiB that is not from `taskwarden worker`; quieten its shell's start-up files", maxBanner>>10)
}
