package flame

import (
	"bufio"
	"slices"

	pprof "github.com/google/pprof/profile"

	"taskwarden/tracer"
)

func writePprof(out *bufio.Writer, profile tracer.Profile, options Options) error {
	p := pprofBuilder{locations: map[string]*pprof.Location{}, profile: &pprof.Profile{
		SampleType: []*pprof.ValueType{
			{Type: string(Count), Unit: "count"}, {Type: string(Time), Unit: "nanoseconds"},
			{Type: string(Bytes), Unit: "bytes"}, {Type: "errors", Unit: "count"},
		},
		DefaultSampleType: string(options.By),
		// A mapping that has its functions keeps pprof from looking for a binary.
		Mapping:  []*pprof.Mapping{{ID: 1, File: "taskwarden", HasFunctions: true}},
		Comments: caveats(profile),
	}}
	if !profile.Start.IsZero() && profile.End.After(profile.Start) {
		p.profile.TimeNanos, p.profile.DurationNanos = profile.Start.UnixNano(), int64(profile.End.Sub(profile.Start))
	}
	p.add(Build(profile, options), nil)
	return p.profile.Write(out)
}

type pprofBuilder struct {
	profile   *pprof.Profile
	locations map[string]*pprof.Location
}

// add makes a sample of each syscall above f, whose own stack is given.
func (p pprofBuilder) add(f *Frame, stack []*pprof.Location) {
	if f.Level == Syscall {
		sample := &pprof.Sample{
			Location: slices.Clone(stack),
			Value:    []int64{int64(f.Count), int64(f.Time), int64(f.Bytes), int64(f.Failed)},
		}
		slices.Reverse(sample.Location)
		p.profile.Sample = append(p.profile.Sample, sample)
	}
	for i := range f.Children {
		p.add(&f.Children[i], append(stack, p.location(&f.Children[i])))
	}
}

func (p pprofBuilder) location(f *Frame) *pprof.Location {
	name := f.text // pprof merges functions of one name, so a path must be whole
	if f.Level != Path {
		name = f.Name()
	}
	if location := p.locations[name]; location != nil {
		return location
	}
	id := uint64(len(p.locations) + 1)
	function := &pprof.Function{ID: id, Name: printable(name)}
	location := &pprof.Location{ID: id, Mapping: p.profile.Mapping[0], Line: []pprof.Line{{Function: function}}}
	p.profile.Function, p.profile.Location = append(p.profile.Function, function), append(p.profile.Location, location)
	p.locations[name] = location
	return location
}
