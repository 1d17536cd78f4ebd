package review

import (
	"unicode"
	"unicode/utf8"
)

const (
	// Lines with more words are not compared: the cost is their product.
	mostWords = 300
	// A removed line looks this far for the added line that it became.
	lookAhead = 8
	// Lines that share less than this of their bytes are different lines.
	leastShared = 0.4
)

// markWords pairs the lines of each run of removals with those of the additions
// after it, and says for each byte of a paired line whether it changed.
func markWords(lines []line, code []string) [][]bool {
	marks := make([][]bool, len(lines))
	for at := 0; at < len(lines); {
		removals, additions, end := changeAt(lines, at)
		for _, was := range removals {
			best, bestShare := -1, leastShared
			for i, now := range additions[:min(len(additions), lookAhead)] {
				if _, _, share := compare(code[was], code[now]); share > bestShare {
					best, bestShare = i, share
				}
			}
			if best >= 0 {
				now := additions[best]
				marks[was], marks[now], _ = compare(code[was], code[now])
				additions = additions[best+1:]
			}
		}
		at = max(end, at+1)
	}
	return marks
}

// changeAt returns the indexes of the removed and added lines in the run that
// starts at a line, and where the run ends.
func changeAt(lines []line, at int) (removals, additions []int, end int) {
	for end = at; end < len(lines); end++ {
		switch kind := lines[end].kind; {
		case kind == removed && len(additions) == 0:
			removals = append(removals, end)
		case kind == added:
			additions = append(additions, end)
		case kind != remark || len(additions) > 0 || len(removals) == 0:
			return removals, additions, end
		}
	}
	return removals, additions, end
}

// compare marks the bytes outside the longest run of words that two lines have
// in common, and returns the share of their bytes that is in it.
func compare(a, b string) (inA, inB []bool, share float64) {
	left, right := words(a), words(b)
	if len(left) > mostWords || len(right) > mostWords {
		return nil, nil, 0
	}
	stride := len(right) + 1
	common := make([]int32, (len(left)+1)*stride)
	for i := len(left) - 1; i >= 0; i-- {
		for j := len(right) - 1; j >= 0; j-- {
			best := max(common[(i+1)*stride+j], common[i*stride+j+1])
			if left[i] == right[j] {
				best = max(best, common[(i+1)*stride+j+1]+int32(len(left[i])))
			}
			common[i*stride+j] = best
		}
	}
	var same, all int
	take := func(marks []bool, word string, changed bool) []bool {
		if word[0] != ' ' {
			if all += len(word); !changed {
				same += len(word)
			}
		}
		for range len(word) {
			marks = append(marks, changed)
		}
		return marks
	}
	for i, j := 0, 0; i < len(left) || j < len(right); {
		switch {
		case i < len(left) && j < len(right) && left[i] == right[j]:
			inA, inB = take(inA, left[i], false), take(inB, right[j], false)
			i, j = i+1, j+1
		case j == len(right) || i < len(left) && common[(i+1)*stride+j] >= common[i*stride+j+1]:
			inA, i = take(inA, left[i], true), i+1
		default:
			inB, j = take(inB, right[j], true), j+1
		}
	}
	if all == 0 {
		return inA, inB, 1
	}
	return bridge(a, inA), bridge(b, inB), float64(same) / float64(all)
}

// bridge marks a lone space between two changed words, so that they read as one change.
func bridge(s string, marks []bool) []bool {
	for i := 1; i+1 < len(marks); i++ {
		marks[i] = marks[i] || s[i] == ' ' && marks[i-1] && marks[i+1]
	}
	return marks
}

// words splits a line into names and numbers, runs of spaces, and single signs.
func words(s string) []string {
	inName := func(r rune) bool { return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }
	var all []string
	for s != "" {
		first, end := utf8.DecodeRuneInString(s)
		for end < len(s) {
			next, size := utf8.DecodeRuneInString(s[end:])
			joins := inName(first) && inName(next) || first == ' ' && next == ' '
			if !joins {
				break
			}
			end += size
		}
		all, s = append(all, s[:end]), s[end:]
	}
	return all
}
