package flame

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf16"

	"taskwarden/tracer"
)

const jsonVersion = 1

type jsonHead struct {
	Version int           `json:"version"`
	Mode    tracer.Mode   `json:"mode"`
	Start   time.Time     `json:"start,omitzero"`
	End     time.Time     `json:"end,omitzero"`
	Partial bool          `json:"partial"`
	Lost    tracer.Losses `json:"lost"`
	By      Measure       `json:"by"`
	Total   uint64        `json:"total"`
}

type jsonSample struct {
	tracer.Sample
	// Kind hides the sample's number.
	Kind  string `json:"kind"`
	Error string `json:"error,omitempty"`
	Value uint64 `json:"value"`
}

var kindNames = map[tracer.Kind]string{
	tracer.File: "file", tracer.Pipe: "pipe", tracer.Socket: "socket",
	tracer.Terminal: "terminal", tracer.Anonymous: "anonymous", tracer.Other: "other",
}

// writeJSON writes one item at a time, so the document is never whole in memory.
func writeJSON(out *bufio.Writer, profile tracer.Profile, options Options) error {
	value := func(s stack) uint64 { return options.figures(s.Sample).Of(options.By) }
	options.PIDs, options.Workspace, options.Home = true, "", ""
	stacks := options.stacks(profile)
	slices.SortStableFunc(stacks, func(a, b stack) int { return cmp.Compare(value(b), value(a)) })
	head := jsonHead{jsonVersion, profile.Mode, profile.Start, profile.End, profile.Partial, profile.Lost, options.By, 0}
	for _, s := range stacks {
		head.Total += value(s)
	}
	encoded, err := json.Marshal(head)
	if err != nil {
		return err
	}
	writeInert(out, bytes.TrimSuffix(encoded, []byte("}")))
	err = writeList(out, "samples", stacks, func(s stack) jsonSample {
		item := jsonSample{Sample: *s.Sample, Kind: cmp.Or(kindNames[s.Kind], "other"), Value: value(s)}
		if item.Comm, item.Path, item.Target = valid(s.Comm), valid(s.Path), valid(s.Target); s.Errno != 0 {
			item.Error = errorName(s.Errno)
		}
		return item
	})
	events := slices.DeleteFunc(slices.Clone(profile.Events), func(e tracer.Event) bool { return !options.Filter.picksCommand(e.Comm) })
	err = cmp.Or(err, writeList(out, "events", events, func(e tracer.Event) tracer.Event {
		e.Comm, e.Path, e.Address, e.Args = valid(e.Comm), valid(e.Path), valid(e.Address), slices.Clone(e.Args)
		for i, arg := range e.Args {
			e.Args[i] = valid(arg)
		}
		return e
	}))
	fmt.Fprintln(out, "}")
	return err
}

func writeList[Item, Encoded any](out *bufio.Writer, name string, items []Item, encode func(Item) Encoded) error {
	fmt.Fprintf(out, ",\n%q:[", name)
	joint := "\n"
	for _, item := range items {
		encoded, err := json.Marshal(encode(item))
		if err != nil {
			return err
		}
		fmt.Fprint(out, joint)
		writeInert(out, encoded)
		joint = ",\n"
	}
	fmt.Fprint(out, "]")
	return nil
}

// writeInert also escapes the control codes that JSON allows and a terminal obeys.
func writeInert(out *bufio.Writer, encoded []byte) {
	for _, r := range string(encoded) {
		if !unprintable(r) {
			_, _ = out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
}

// valid keeps the bytes that JSON would replace with one and the same sign.
func valid(name string) string { return escaped(name, func(rune) bool { return false }) }
