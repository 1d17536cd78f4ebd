package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
)

// Verdict ends a review. Its comments are not numbered yet.
type Verdict struct {
	Approved bool
	Comments []api.Comment
	// Confirmed names the declared tests that the reviewer agrees with.
	Confirmed []string
}

// rawComment takes the names that models give a comment's parts.
type rawComment struct {
	File, Path, Severity                string
	Text, Comment, Message, Description string
	// Line may also be a range, or a number in quotes.
	Line json.RawMessage
}

// severities has the gravest first.
var severities = []api.Severity{api.Blocker, api.Major, api.Minor, api.Nit}

var firstNumber = lazy.Regexp(`^[^\d-]*(\d+)`)

func (c rawComment) read() api.Comment {
	comment := api.Comment{File: cmp.Or(c.File, c.Path), Severity: api.Severity(word(c.Severity)), Text: cmp.Or(c.Text, c.Comment, c.Message, c.Description)}
	if m := firstNumber().FindSubmatch(c.Line); m != nil {
		comment.Line, _ = strconv.Atoi(string(m[1])) // A number beyond all bounds names no line either way.
	}
	if !slices.Contains(severities, comment.Severity) {
		comment.Severity = api.Major // An unknown weight must not pass for a nit.
	}
	return comment
}

func parseVerdict(body []byte, task string) (*Verdict, error) {
	var raw struct {
		TaskID, Verdict string
		Comments        []rawComment
		Confirmed       []string
	}
	if err := json.Unmarshal(body, &raw); err != nil {
		return nil, err
	}
	if err := readsWhole(body); err != nil {
		return nil, err
	}
	approves := slices.Contains([]string{"approve", "approved"}, word(raw.Verdict))
	verdict, objects := Verdict{Confirmed: raw.Confirmed}, false
	for i, c := range raw.Comments {
		comment := c.read()
		if strings.TrimSpace(comment.Text) == "" {
			return nil, fmt.Errorf("its comment %d has no text", i+1)
		}
		objects = objects || comment.Severity != api.Nit && (comment.Severity != api.Minor || !approves)
		verdict.Comments = append(verdict.Comments, comment)
	}
	verdict.Comments = gravest(verdict.Comments)
	// With an objection, any word for the verdict can only mean changes.
	switch verdict.Approved = approves && !objects; {
	case !objects && namesOther(raw.TaskID, task):
		// A wrong id voids an approval, and never an objection.
		return nil, errOtherTask
	case !approves && !objects && word(raw.Verdict) != "changes":
		return nil, fmt.Errorf("its verdict is %q, not approve or changes", phrase.Head(raw.Verdict, 80))
	case !approves && len(verdict.Comments) == 0:
		return nil, errors.New("it asks for changes but has no comment that says which")
	}
	return &verdict, nil
}

// maxComments bounds the comments of one review, each of which the author must answer.
const maxComments = 50

// gravest joins the comments past maxComments into one, taking the lightest.
func gravest(comments []api.Comment) []api.Comment {
	if len(comments) <= maxComments {
		return comments
	}
	slices.SortStableFunc(comments, func(a, b api.Comment) int {
		return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
	})
	var rest strings.Builder
	for _, c := range comments[maxComments-1:] {
		fmt.Fprintf(&rest, "\n- %s:%d: %s", c.File, c.Line, c.Text)
	}
	return append(comments[:maxComments-1], api.Comment{Severity: comments[maxComments-1].Severity, Text: "And also:" + rest.String()})
}

// readsWhole refuses a verdict whose comments we would pass over: under another name, or under a name given twice.
func readsWhole(body []byte) error {
	members := json.NewDecoder(bytes.NewReader(body))
	_, _ = members.Token() // The body is known to be valid.
	seen := map[string]bool{}
	for members.More() {
		token, _ := members.Token()
		var value json.RawMessage
		if members.Decode(&value) != nil {
			break
		}
		switch name := word(fmt.Sprint(token)); {
		case seen[name]:
			return fmt.Errorf("it has %q twice", phrase.Head(name, 80))
		case name != "comments" && (bytes.HasPrefix(value, []byte("[{")) || objection().Match(value)):
			return fmt.Errorf("it has comments under %q, not under \"comments\"", phrase.Head(name, 80))
		default:
			seen[name] = true
		}
	}
	return nil
}

var (
	objection   = lazy.Regexp(`(?i)\bseverity\W{1,5}(?:blocker|critical|major|minor|high)|\bverdict\W{1,5}(?:\w+[ _-])?(?:changes|reject)`)
	reviewWords = lazy.Regexp(`(?i)verdict|comments|\w*changes\w*|reject\w*|taskId\W+[\w-]+|json|\W+`)
)

// unreadObjection makes comments of a reply that plainly objects, and says more than that, though its
// block cannot be read. The author can read it, and the next reviewer might not see the same fault.
func unreadObjection(reply string) *Verdict {
	if !objection().MatchString(reply) || reviewWords().ReplaceAllString(reply, "") == "" {
		return nil
	}
	// A prompt cuts a long comment.
	const part, parts = 1500, 8
	verdict := &Verdict{}
	for text := phrase.Ends(strings.ToValidUTF8(reply, ""), part*parts); text != ""; {
		words := phrase.Head(text, part)
		text = text[len(words):]
		verdict.Comments = append(verdict.Comments, api.Comment{Severity: api.Major, Text: "The reviewer objected, in these words: " + words})
	}
	return verdict
}

var markerLine = lazy.Regexp(`<!-- AGENT_\w+ -->\s*`)

// withoutMarkers keeps a reply that is shown again from reading as a block of the prompt.
func withoutMarkers(reply string) string {
	return strings.TrimSpace(markerLine().ReplaceAllString(reply, ""))
}
