package theme

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"
)

// answerWait is only ever spent on a terminal that answers nothing at all.
const answerWait = time.Second

func lightTerminal() bool {
	if colours := os.Getenv("COLORFGBG"); colours != "" {
		return strings.HasSuffix(colours, ";15") || strings.HasSuffix(colours, ";7")
	}
	return term.IsTerminal(os.Stdin.Fd()) && term.IsTerminal(os.Stdout.Fd()) && lightAnswer(askBackground())
}

var (
	attributesAnswer = regexp.MustCompile(`\x1b\[\?[0-9;]*c`)
	backgroundAnswer = regexp.MustCompile(`\x1b\]11;rgba?:(\w\w)\w*/(\w\w)\w*/(\w\w)`)
)

// askBackground follows its question with one that every terminal answers, so
// that it need not wait on those that ignore the first.
func askBackground() []byte {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	defer tty.Close()
	saved, err := term.MakeRaw(os.Stdin.Fd())
	if err != nil {
		return nil
	}
	defer func() { _ = term.Restore(os.Stdin.Fd(), saved) }()
	if tty.SetReadDeadline(time.Now().Add(answerWait)) != nil {
		return nil
	}
	if _, err := tty.WriteString("\x1b]11;?\x1b\\\x1b[c"); err != nil {
		return nil
	}
	var answer []byte
	for next := make([]byte, 1); !attributesAnswer.Match(answer); answer = append(answer, next...) {
		if _, err := tty.Read(next); err != nil {
			break
		}
	}
	return answer
}

func lightAnswer(answer []byte) bool {
	found := backgroundAnswer.FindSubmatch(answer)
	if found == nil {
		return false
	}
	luma := 0.0
	for i, weight := range []float64{0.299, 0.587, 0.114} {
		level, _ := strconv.ParseUint(string(found[i+1]), 16, 8)
		luma += weight * float64(level)
	}
	return luma > 128
}
