package memory

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/taskw"
)

// maxSubjects bounds the files that are looked for, and so the time that it takes.
const maxSubjects = 64

// subject is a file or a folder that a task is about.
type subject struct {
	path string
	// loose marks a name from prose, which may be only the end of a path.
	loose bool
}

// subjectsOf gathers the files that a task declares, names or has changed.
func subjectsOf(task taskw.Task, changed []string) (subjects []subject) {
	add := func(loose bool, files ...string) {
		for _, file := range files {
			// A pattern stands for the folder that it starts with.
			if wild := strings.IndexAny(file, "*?{"); wild >= 0 {
				file = path.Dir(file[:wild] + "x")
			}
			s := subject{path.Clean(file), loose}
			if s.path != "." && len(subjects) < maxSubjects && !slices.ContainsFunc(subjects, func(known subject) bool { return known.path == s.path }) {
				subjects = append(subjects, s)
			}
		}
	}
	add(false, task.Files...)
	for _, text := range textsOf(task) {
		add(true, slices.DeleteFunc(wordsOf(text), func(word string) bool { return !looksLikePath(word) })...)
	}
	add(false, changed...)
	return subjects
}

func textsOf(task taskw.Task) []string {
	texts := append([]string{task.Description, task.Spec}, task.Criteria...)
	for _, a := range task.Annotations {
		if !a.Own() {
			texts = append(texts, a.Text)
		}
	}
	return texts
}

// wordsOf splits prose at whatever is seldom part of a path, such as quotes and the colon before a line's number.
func wordsOf(text string) []string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !inPath(r) })
	for i, word := range words {
		words[i] = strings.TrimPrefix(strings.TrimRight(word, "."), "./")
	}
	return words
}

func inPath(r rune) bool {
	// These scripts set no space between a file's name and the next word.
	if r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai) {
		return false
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune("._-/+@", r)
}

// looksLikePath takes cart/total, total.go, .gitignore and Makefile, and leaves out 1.5 and e.g.
func looksLikePath(word string) bool {
	ending := path.Ext(word)
	named := len(ending) > 1 && unicode.IsLetter(rune(ending[1])) && len(word) > len("e.g")
	return named || len(word) > 1 && strings.Contains(word, "/") || len(word) > len("profile") && strings.HasSuffix(word, "file")
}

// endsIn reports whether a path ends in the whole parts of another.
func endsIn(file, end string) bool {
	rest, found := strings.CutSuffix(file, end)
	return found && (rest == "" || rest[len(rest)-1] == '/')
}

// covers reports whether a file of the repository is the subject, or lies in it.
func (s subject) covers(file string) bool {
	return fspath.Within(file, s.path) || s.loose && endsIn(file, s.path)
}

// namedIn reports whether a note speaks of the subject. touched has the files of
// the note's task, which tell what a bare name such as main.go meant there.
func (s subject) namedIn(note string, touched []string) bool {
	if !strings.Contains(note, path.Base(s.path)) {
		return false
	}
	if strings.ContainsFunc(s.path, func(r rune) bool { return !inPath(r) }) {
		return strings.Contains(note, s.path)
	}
	return slices.ContainsFunc(wordsOf(note), func(word string) bool {
		if !looksLikePath(word) {
			return word == s.path && slices.Contains(touched, word)
		}
		if endsIn(word, s.path) && path.IsAbs(word) || s.covers(word) {
			return true
		}
		another := slices.ContainsFunc(touched, func(file string) bool { return endsIn(file, word) })
		return endsIn(s.path, word) && (!another || slices.ContainsFunc(touched, s.covers))
	})
}
