package keeper

import (
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
)

// Verb says what a message means.
type Verb byte

// Requests to the keeper, and its replies. Run is answered by Failed, or by
// Started and later Exited.
const (
	// Run's fields come from Command.Fields. Its files are stdin, stdout, stderr
	// and perhaps a Landlock ruleset.
	Run Verb = iota + 1
	// Terminate sends SIGTERM to the main process, and Kill SIGKILL.
	Terminate
	Kill
	// Enter's fields come from ViewFields. Its files are a line for Socket requests and perhaps
	// a locked state file. It is answered by Ready, or by Failed with the index of a mount after the errno.
	Enter
	// Socket holds the arguments of socket(2), and its answer the new file.
	Socket

	// Ready is the keeper's first message.
	Ready
	// Started holds the main process's id, and Failed an errno.
	Started
	Failed
	// Exited holds the main process's wait status, and how many processes could not be ended.
	Exited
)

// Message travels between a supervisor and its keeper. Both are the same
// executable, so the format needs no version.
type Message struct {
	Verb   Verb
	Fields []string
	// Files are descriptors. The receiver closes its copies.
	Files []int
}

// Number reads the field at index i.
func (m Message) Number(i int) int {
	n, _ := strconv.Atoi(m.Fields[i])
	return n
}

// Numbers makes a message of numbers.
func Numbers(verb Verb, values ...int) Message {
	m := Message{Verb: verb}
	for _, value := range values {
		m.Fields = append(m.Fields, strconv.Itoa(value))
	}
	return m
}

// Command is what Run starts. None of its strings may hold a NUL.
type Command struct {
	Path, Dir string
	Argv, Env []string
}

// Fields encodes the command for a Run message.
func (c Command) Fields() []string {
	return append(append([]string{strconv.Itoa(len(c.Argv)), c.Path, c.Dir}, c.Argv...), c.Env...)
}

func (m Message) command() Command {
	end := 3 + m.Number(0)
	return Command{Path: m.Fields[1], Dir: m.Fields[2], Argv: m.Fields[3:end], Env: m.Fields[end:]}
}

// The header is the verb and the body's length; the body is NUL-ended fields.
const headerSize = 5

// Send writes a message to a blocking unix stream socket.
func Send(socket *os.File, m Message) error {
	data := make([]byte, headerSize)
	for _, field := range m.Fields {
		data = append(append(data, field...), 0)
	}
	size := len(data) - headerSize
	copy(data, []byte{byte(m.Verb), byte(size), byte(size >> 8), byte(size >> 16), byte(size >> 24)})
	var rights []byte
	if len(m.Files) > 0 {
		rights = syscall.UnixRights(m.Files...)
	}
	for len(data) > 0 {
		n, err := retry(socket, func(fd int) (int, error) {
			return syscall.SendmsgN(fd, data, rights, nil, syscall.MSG_NOSIGNAL)
		})
		if err != nil {
			return err
		}
		data, rights = data[n:], nil
	}
	return nil
}

// Receive waits for the next message.
func Receive(socket *os.File) (Message, error) {
	var m Message
	header, rights := make([]byte, headerSize), make([]byte, syscall.CmsgSpace(4*4))
	n, err := retry(socket, func(fd int) (int, error) {
		n, size, _, _, err := syscall.Recvmsg(fd, header, rights, syscall.MSG_CMSG_CLOEXEC)
		if err == nil {
			rights = rights[:size]
		}
		return n, err
	})
	if err != nil {
		return m, err
	}
	if _, err := io.ReadFull(socket, header[n:]); err != nil {
		return m, err
	}
	if controls, _ := syscall.ParseSocketControlMessage(rights); len(controls) > 0 {
		m.Files, _ = syscall.ParseUnixRights(&controls[0])
	}
	body := make([]byte, int(header[1])|int(header[2])<<8|int(header[3])<<16|int(header[4])<<24)
	if _, err := io.ReadFull(socket, body); err != nil {
		return m, err
	}
	m.Verb, m.Fields = Verb(header[0]), split(body, 0)
	return m, nil
}

// retry makes a call on the file's descriptor until no signal interrupts it.
func retry(file *os.File, call func(fd int) (int, error)) (n int, err error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(fd uintptr) {
		for n, err = call(int(fd)); errors.Is(err, syscall.EINTR); {
			n, err = call(int(fd))
		}
	})
	return n, errors.Join(closed, err)
}

// split returns the fields that each end in the given byte.
func split(data []byte, end byte) []string {
	var fields []string
	start := 0
	for i, b := range data {
		if b == end {
			fields, start = append(fields, string(data[start:i])), i+1
		}
	}
	return fields
}
