package agent

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/proc"
)

func marked(name, body string) string {
	return "<!-- AGENT_" + name + "_START -->\n" + body + "\n<!-- AGENT_" + name + "_END -->\n"
}

// read feeds an adapter its CLI's stdout in pieces of the given size.
func read(a *adapter, req Request, stdout []byte, size int, emit func(api.Entry)) Outcome {
	r := newRun(a, req, emit, func() {})
	for piece := range slices.Chunk(stdout, size) {
		r.readStdout(piece)
	}
	return r.finish(proc.Exit{}, false)
}

func readReply(phase api.Step, text string) Outcome {
	req := Request{Phase: phase, Task: "T1", Prompt: marked("SUMMARY", `{"taskId": "T1", "status": "partial"}`)}
	return read(&command, req, []byte(text), 7, func(api.Entry) {})
}

func TestSummaries(t *testing.T) {
	const body = `{"taskId": "T1", "status": "completed"}`
	good := marked("SUMMARY", body)
	for text, problem := range map[string]string{
		good:                           "",
		strings.TrimSpace(good):        "",
		"\ufeff" + good + "Goodbye.\n": "",
		strings.ReplaceAll(good, "\n", " \r\n  "):                                "",
		marked("SUMMARY", "```json\n"+body+"\n```"):                              "",
		marked("SUMMARY", `{"TaskID": "t1", "status": " Completed", "new": 1}`):  "",
		marked("SUMMARY", `{"taskId": "T1", "status": "failed"}`) + good:         "",
		good + marked("SUMMARY", `{"taskId": "T2", "status": "failed"}`):         "",
		good + marked("SUMMARY", "{\"taskId\":\"T1\",\n\"status\":\"partial\"}"): "",

		"As in " + good:           "no block",
		marked("REVIEW", body):    "no block",
		good[:len(good)-10]:       "has no line",
		marked("SUMMARY", "done"): "not valid JSON",
		marked("SUMMARY", "[]"):   "not a JSON object",
		good + marked("SUMMARY", `{"taskId": "T1", "status": `):                  "not valid JSON",
		marked("SUMMARY", `{"status": "completed"}`):                             `lacks "taskId"`,
		marked("SUMMARY", `{"taskId": "T2", "status": "completed"}`):             "another task",
		marked("SUMMARY", `{"taskId": "T1", "status": "done"}`):                  `status is "done"`,
		marked("SUMMARY", `{"taskId": "T1", "status": "completed", "notes": 1}`): `"notes" must not be a JSON number`,
		marked("SUMMARY", body+strings.Repeat(" ", maxBlock)):                    "over 256 KiB",
	} {
		out := readReply(api.StepFix, text)
		if counts := out.Summary != nil && out.Summary.Status == Completed; counts != (problem == "") || !strings.Contains(out.Problem, problem) {
			t.Errorf("%.200q gave %+v and %q, want %q", text, out.Summary, out.Problem, problem)
		}
	}
}

func TestShortfall(t *testing.T) {
	for want, s := range map[string]Summary{
		"": {Status: Completed, Criteria: Criteria{Total: 2, Met: 2}},
		"the agent met 1 of 2 criteria and failed 0":  {Status: Completed, Criteria: Criteria{Total: 2, Met: 1}},
		"the agent met 0 of 0 criteria and failed 1":  {Status: Completed, Criteria: Criteria{Failed: 1}},
		`the agent reported "partial"`:                {Status: Partial},
		`the agent reported "failed": no disk; no db`: {Status: Failed, Errors: []string{"no disk", "no db"}},
	} {
		if got := s.Shortfall(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	approveWith := func(severity string) string {
		return `{"verdict": "approve", "comments": [{"file": "a.go", "line": 3, "severity": "` + severity + `", "text": "Hm."}]}`
	}
	with := func(approved bool, severity api.Severity) *Verdict {
		return &Verdict{Approved: approved, Comments: []api.Comment{{File: "a.go", Line: 3, Severity: severity, Text: "Hm."}}}
	}
	for body, want := range map[string]*Verdict{
		`{"verdict": "Approve"}`: {Approved: true},
		approveWith("NIT"):       with(true, api.Nit),
		approveWith("minor"):     with(true, api.Minor),
		approveWith("critical"):  with(false, api.Major),

		`{}`: nil, `null`: nil, `approve`: nil,
		`{"verdict": "approve|changes"}`:                     nil,
		`{"verdict": "changes"}`:                             nil,
		`{"verdict": "approve", "comments": [{"line": 1}]}`:  nil,
		`{"verdict": "approve", "comments": "a grave flaw"}`: nil,
		`{"verdict": "approve", "taskId": "T2"}`:             nil,
	} {
		if out := readReply(api.StepReview, marked("REVIEW", body)); !reflect.DeepEqual(out.Verdict, want) || (out.Problem == "") != (want != nil) {
			t.Errorf("%s gave %+v and %q", body, out.Verdict, out.Problem)
		}
	}
	if out := readReply(api.StepReview, marked("REVIEW", `{"verdict": "approve"}`)+marked("REVIEW", `{"verdict": "chan`)); out.Verdict != nil {
		t.Error("garbled second thoughts left the approval standing")
	}
}

func TestSlipsLoseNoBlocker(t *testing.T) {
	const good = `{"verdict": "changes", "comments": [{"file": "cart", "line": 12, "severity": "blocker", "text": "paid twice"}]}`
	slip := func(was, is string) string { return marked("REVIEW", strings.Replace(good, was, is, 1)) }
	oneLine := func(block string) string { return strings.ReplaceAll(block, "\n", "") }
	approval := marked("REVIEW", `{"verdict": "approve"}`)
	for reply, text := range map[string]string{
		oneLine(slip("", "")):                         "paid twice",
		"My verdict: " + slip("", ""):                 "paid twice",
		approval + oneLine(slip("", "")):              "paid twice",
		slip("{", `{"taskId": "1", `):                 "paid twice",
		approval + slip("{", `{"taskId": "1", `):      "paid twice",
		slip("twice", `twice, see \d+ in C:\users,]`): `paid twice, see \d+ in C:\users,]`,
		slip("twice", "twice:\r\n\tsum()"):            "paid twice:\n\tsum()",
		slip("}]}", "},\n],}"):                        "paid twice",
		slip("12", `"12-14"`):                         "paid twice",
		slip("12", `[12, 14]`):                        "paid twice",
		slip("changes", "REQUEST_CHANGES"):            "paid twice",
		slip(`"verdict": "changes", `, ""):            "paid twice",
		slip(`"text"`, `"message"`):                   "paid twice",
	} {
		want := &Verdict{Comments: []api.Comment{{File: "cart", Line: 12, Severity: api.Blocker, Text: text}}}
		if out := readReply(api.StepReview, reply); !reflect.DeepEqual(out.Verdict, want) {
			t.Errorf("%s gave %+v and %q", reply, out.Verdict, out.Problem)
		}
	}
	// These cannot be read without doubt, and reach the author as they stand.
	for _, reply := range []string{
		slip("paid twice", `"refunds" are paid twice`), slip("12", "12-14"), slip("]}", ""), strings.ReplaceAll(slip("", ""), `"`, "'"),
		slip(`"changes", "comments"`, `"approve", "issues"`), slip("]}", `], "verdict": "approve", "comments": []}`),
		strings.TrimSuffix(slip("", ""), "<!-- AGENT_REVIEW_END -->\n"),
		good, marked("SUMMARY", good), oneLine(slip("12", "12-14")), approval + oneLine(slip("12", "12-14")),
		"Refunds are paid twice.\n" + marked("REVIEW", `{"verdict": "changes"}`),
	} {
		if out := readReply(api.StepReview, reply); out.Verdict == nil || out.Verdict.Approved || out.Problem != "" || !strings.Contains(out.Verdict.Comments[0].Text, "paid twice") {
			t.Errorf("%s gave %+v and %q", reply, out.Verdict, out.Problem)
		}
	}
	// These may or may not object, so the reviewer is shown them.
	for _, reply := range []string{"Are refunds paid twice", marked("REVIEW", `{"verdict": "approve"} // but paid twice`)} {
		if out := readReply(api.StepReview, reply); out.Verdict != nil || !strings.Contains(out.Problem, "paid twice") {
			t.Errorf("%s gave %+v and %q", reply, out.Verdict, out.Problem)
		}
	}
}

func TestALooseFrameMakesNoApprovalAndAnEchoNoObjection(t *testing.T) {
	prompt := "End with this block.\n" + marked("REVIEW", `{"verdict": "approve|changes", "comments": [{"severity": "blocker|major", "text": "what is wrong"}]}`)
	approval := marked("REVIEW", `{"verdict": "approve"}`)
	for reply, approved := range map[string]bool{prompt: false, strings.ReplaceAll(approval, "\n", ""): false, approval + prompt: true, prompt + approval: true} {
		out := read(&command, Request{Phase: api.StepReview, Task: "T1", Prompt: prompt}, []byte(reply), 7, func(api.Entry) {})
		if (out.Verdict != nil) != approved || approved && !out.Verdict.Approved {
			t.Errorf("%s gave %+v and %q", reply, out.Verdict, out.Problem)
		}
	}
}

func TestErrorsAreClassified(t *testing.T) {
	for message, want := range map[string]Failure{
		"Failed to refresh token: 503 Service Unavailable":                            Transient,
		"Token refresh failed: 503":                                                   Transient,
		"Token refresh failed: 400":                                                   Auth,
		"authentication: error sending request for url":                               Transient,
		"Your access token could not be refreshed. Please log out and sign in again.": Auth,
		"You hit your spend cap set in your workspace. Increase your spend cap":       Auth,
		"To use Codex with your ChatGPT plan, upgrade to Plus":                        Auth,
		"You’ve hit your usage limit. Upgrade to Plus to continue using Codex":        UsageLimit,
		"Flex capacity unavailable.":                                                  Transient,
		"unexpected status 401 Unauthorized: the connection's key is wrong":           Auth,
		"the tool wrote 503 lines":                                                    Crashed,
	} {
		if got := classify(0, message); got != want {
			t.Errorf("%q is %q, want %q", message, got, want)
		}
	}
}

func TestPlanAndSweepBlocksArePassedOn(t *testing.T) {
	for phase, name := range map[api.Step]string{api.StepPlan: "PLAN", api.StepSweep: "SWEEP"} {
		if out := readReply(phase, marked(name, `{"items": [1]}`)); string(out.Block) != `{"items":[1]}` {
			t.Errorf("%s gave %+v", phase, out)
		}
		if out := readReply(phase, marked(name, `[1]`)); out.Block != nil || out.Problem == "" {
			t.Errorf("%s took a list: %+v", phase, out)
		}
	}
}

func TestCodexResetIsLocalTime(t *testing.T) {
	now := time.Date(2026, 12, 25, 10, 0, 0, 0, time.FixedZone("east", 8*3600))
	if got, want := codexReset("or try again at 1:00 PM.", now), now.Add(3*time.Hour+time.Minute); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := codexReset("try again later", now); !got.IsZero() {
		t.Errorf("got %v from no time", got)
	}
}

func TestClaudeResetIsTheNextSuchTime(t *testing.T) {
	now := time.Date(2026, 12, 31, 22, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{"11:30pm": 90 * time.Minute, "1am": 3 * time.Hour, "Jan 2, 10pm": 48 * time.Hour, "9:59pm": -time.Minute} {
		if got := claudeReset("You've hit your limit · resets "+text+" (UTC)", now).Sub(now); got != want+time.Minute {
			t.Errorf("%s is in %v", text, got)
		}
	}
}

// However a stream is cut into reads, it means the same.
func FuzzStreams(f *testing.F) {
	files, _ := filepath.Glob("testdata/*.jsonl")
	for _, file := range files {
		stream, _ := os.ReadFile(file)
		name, _, _ := strings.Cut(filepath.Base(file), "-")
		f.Add(uint8(slices.Index(Names(), name)), stream, uint8(2))
	}
	f.Add(uint8(len(adapters)-1), []byte("é\r\n"+marked("SUMMARY", `{"taskId": "T1", "status": "completed"}`)), uint8(0))
	f.Fuzz(func(t *testing.T, which uint8, stream []byte, size uint8) {
		a, req := adapters[int(which)%len(adapters)], Request{Phase: api.StepImplement, Task: "T1"}
		bounded := func(e api.Entry) {
			if len(e.Text) > api.MaxEntryText || len(e.Title) > maxTitle || e.Kind == api.EntryText && utf8.Valid(stream) && !utf8.ValidString(e.Text) {
				t.Errorf("a bad entry: %+v", e)
			}
		}
		whole, cut := read(a, req, stream, len(stream)+1, bounded), read(a, req, stream, int(size)+1, bounded)
		whole.ResetAt, cut.ResetAt = time.Time{}, time.Time{}
		if !reflect.DeepEqual(whole, cut) {
			t.Errorf("whole: %+v\ncut:   %+v", whole, cut)
		}
		if whole.Summary != nil && whole.Failure != None || !validSession(whole.Session) || whole.Usage.InputTokens < 0 || whole.Usage.USD < 0 {
			t.Errorf("a bad outcome: %+v", whole)
		}
	})
}

func FuzzVerdict(f *testing.F) {
	f.Add(`{"verdict": "approve", "comments": [{"severity": "nit", "text": "x"}]}`)
	f.Add("```\n{\"verdict\": \"changes\"}\n```")
	f.Fuzz(func(t *testing.T, body string) {
		out := readReply(api.StepReview, marked("REVIEW", body))
		if (out.Verdict == nil) == (out.Problem == "") {
			t.Fatalf("got %+v", out)
		}
		if v := out.Verdict; v != nil && v.Approved && slices.ContainsFunc(v.Comments, func(c api.Comment) bool { return c.Severity != api.Nit && c.Severity != api.Minor }) {
			t.Errorf("approved with %+v", v.Comments)
		}
	})
}

// A line stays JSON, and a shortened string keeps both its ends.
func FuzzLongLines(f *testing.F) {
	f.Add(`a"\`, uint16(9), uint16(4096))
	f.Add("\x01é😀\n", uint16(60000), uint16(1001))
	f.Add(`\\\"`, uint16(65535), uint16(32))
	f.Fuzz(func(t *testing.T, piece string, times, size uint16) {
		type event struct{ Text, After string }
		var got event
		text := "start" + strings.Repeat(strings.ToValidUTF8(phrase.Head(piece, 8), ""), 4*int(times)) + "end"
		line, _ := json.Marshal(event{text, "kept"})
		r := lineReader{deliver: func(line []byte) {
			if err := json.Unmarshal(line, &got); err != nil || len(line) > lineBudget {
				t.Fatalf("%d bytes: %v", len(line), err)
			}
		}}
		for chunk := range slices.Chunk(append(bytes.Clone(line), '\n'), int(size)+1) {
			r.write(chunk)
		}
		if got.After != "kept" || !strings.HasPrefix(got.Text, "start") || !strings.HasSuffix(got.Text, "end") || len(line) < stringTail && got.Text != text {
			t.Errorf("%.100q became %.100q", text, got)
		}
	})
}
