package wire

import (
	"fmt"
	"io"
	"os"
)

// A log travels with this much of its start and of its end, in bytes.
const (
	logHead = 3 << 20
	logTail = 1 << 20
	// MaxLog leaves room for the line between the two.
	MaxLog = logHead + logTail + 100
)

// ReadLog returns what travels of a log, or nil if it cannot be read.
func ReadLog(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	log, _ := io.ReadAll(io.LimitReader(file, logHead))
	if info, err := file.Stat(); err == nil && info.Size() > logHead+logTail {
		log = fmt.Appendf(log, "\n[%d bytes left out]\n", info.Size()-logHead-logTail)
		_, _ = file.Seek(-logTail, io.SeekEnd)
	}
	tail, _ := io.ReadAll(io.LimitReader(file, logTail))
	return append(log, tail...)
}
