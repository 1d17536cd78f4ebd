// Package editor hands text to the user's editor.
package editor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// Draft writes content to a new file, named by pattern as in os.CreateTemp, and returns its path.
func Draft(pattern string, content []byte) (string, error) {
	file, err := os.CreateTemp("", pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// Command opens path in the editor.
func Command(path string) *exec.Cmd {
	// The shell splits an editor that comes with arguments, as it does for git.
	return exec.Command("sh", "-c", cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")+` "$1"`, "sh", path)
}

// Failure explains the error of a Command.
func Failure(err error) error {
	return fmt.Errorf("the editor failed (%w); $VISUAL or $EDITOR names it", err)
}
