package flame

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"slices"

	"taskwarden/tracer"
)

// The field numbers of profile.proto. It is written as a stream, because
// pprof's own package needs a kilobyte of memory for each path.
const (
	profileSampleType, profileSample, profileMapping, profileLocation = 1, 2, 3, 4
	profileFunction, profileString, profileTime, profileDuration      = 5, 6, 9, 10
	profileComment, profileDefaultType                                = 13, 14

	fieldID                          = 1
	typeName, typeUnit               = 1, 2
	sampleLocations, sampleValues    = 1, 2
	mappingFile, mappingHasFunctions = 5, 7
	locationMapping, locationLine    = 2, 4
	lineFunction, functionName       = 1, 2
)

// message is an encoded protocol buffer.
type message []byte

func (m message) number(field int, value uint64) message {
	return binary.AppendUvarint(append(m, byte(field<<3)), value)
}

func (m message) part(field int, content message) message {
	return append(binary.AppendUvarint(append(m, byte(field<<3|2)), uint64(len(content))), content...)
}

func packed(values ...uint64) (m message) {
	for _, value := range values {
		m = binary.AppendUvarint(m, value)
	}
	return m
}

type pprofWriter struct {
	// out keeps its first failure for Close.
	out       *gzip.Writer
	texts     uint64
	locations map[string]uint64
}

func writePprof(out *bufio.Writer, profile tracer.Profile, options Options) error {
	p := &pprofWriter{out: gzip.NewWriter(out), locations: map[string]uint64{}}
	p.text("") // the format asks for it first
	for _, t := range [][2]string{{string(Count), "count"}, {string(Time), "nanoseconds"}, {string(Bytes), "bytes"}, {"errors", "count"}} {
		p.part(profileSampleType, message{}.number(typeName, p.text(t[0])).number(typeUnit, p.text(t[1])))
	}
	p.number(profileDefaultType, p.text(string(options.By)))
	// A mapping that has its functions keeps pprof from looking for a binary.
	p.part(profileMapping, message{}.number(fieldID, 1).number(mappingFile, p.text("taskwarden")).number(mappingHasFunctions, 1))
	for _, note := range caveats(profile) {
		p.number(profileComment, p.text(note))
	}
	if !profile.Start.IsZero() && profile.End.After(profile.Start) {
		p.number(profileTime, uint64(profile.Start.UnixNano()))
		p.number(profileDuration, uint64(profile.End.Sub(profile.Start)))
	}
	p.samples(Build(profile, options), nil)
	return p.out.Close()
}

func (p *pprofWriter) part(field int, content message) {
	_, _ = p.out.Write(message{}.part(field, content))
}

func (p *pprofWriter) number(field int, value uint64) {
	_, _ = p.out.Write(message{}.number(field, value))
}

// text adds to the string table, and returns the index.
func (p *pprofWriter) text(text string) uint64 {
	p.part(profileString, message(text))
	p.texts++
	return p.texts - 1
}

// samples writes one for each syscall above f, whose own stack is given.
func (p *pprofWriter) samples(f *Frame, stack []uint64) {
	if f.Level == Syscall {
		leafFirst := slices.Clone(stack)
		slices.Reverse(leafFirst)
		p.part(profileSample, message{}.part(sampleLocations, packed(leafFirst...)).
			part(sampleValues, packed(f.Count, uint64(f.Time), f.Bytes, f.Failed)))
	}
	for i := range f.Children {
		p.samples(&f.Children[i], append(stack, p.location(&f.Children[i])))
	}
}

func (p *pprofWriter) location(f *Frame) uint64 {
	name := f.text // pprof merges functions of one name, so a path must be whole
	if f.Level != Path {
		name = f.Name()
	}
	id, known := p.locations[name]
	if !known {
		id = uint64(len(p.locations) + 1)
		p.locations[name] = id
		p.part(profileFunction, message{}.number(fieldID, id).number(functionName, p.text(printable(name))))
		p.part(profileLocation, message{}.number(fieldID, id).number(locationMapping, 1).
			part(locationLine, message{}.number(lineFunction, id)))
	}
	return id
}
