// Package declared keeps a task's files and criteria in annotations:
// "files: a.go, b.go" and "criterion: it builds".
package declared

import (
	"encoding/csv"
	"slices"
	"strings"
)

const (
	filesLabel     = "files:"
	criterionLabel = "criterion:"
	// filesPerText keeps a long list clear of an annotation's size limit.
	filesPerText = 32
)

// Texts returns the annotations that declare these files and criteria.
func Texts(files, criteria []string) (texts []string) {
	for chunk := range slices.Chunk(files, filesPerText) {
		names := slices.Clone(chunk)
		for i, name := range names {
			if strings.ContainsAny(name, ",\"\n") {
				names[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
			}
		}
		texts = append(texts, filesLabel+" "+strings.Join(names, ", "))
	}
	for _, criterion := range criteria {
		texts = append(texts, criterionLabel+" "+criterion)
	}
	return texts
}

// Add returns the lists with what the annotation declares, if anything.
func Add(files, criteria []string, text string) (_, _ []string) {
	if criterion, ok := after(text, criterionLabel); ok {
		return files, with(criteria, criterion)
	}
	if list, ok := after(text, filesLabel); ok {
		for _, name := range names(list) {
			files = with(files, name)
		}
	}
	return files, criteria
}

func names(list string) []string {
	// A csv.Reader costs 4 kB, which adds up over a large queue.
	if !strings.Contains(list, `"`) {
		return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '\n' })
	}
	reader := csv.NewReader(strings.NewReader(list))
	reader.TrimLeadingSpace, reader.LazyQuotes, reader.FieldsPerRecord = true, true, -1
	rows, _ := reader.ReadAll() // with these settings, any text is valid
	return slices.Concat(rows...)
}

func after(text, label string) (string, bool) {
	if len(text) < len(label) || !strings.EqualFold(text[:len(label)], label) {
		return "", false
	}
	return text[len(label):], true
}

func with(list []string, item string) []string {
	if item = strings.TrimSpace(item); item == "" || slices.Contains(list, item) {
		return list
	}
	return append(slices.Clip(list), item)
}
