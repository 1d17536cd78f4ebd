package tracer

import "slices"

// A batch is closed at a weight of about its size in units of a sample.
const (
	sampleSize  = 128
	batchWeight = 2048
	// A batch that gets past fewSamples takes all its room at once.
	fewSamples = 256
	// Past mostBatches, which a sink that keeps up never sees, the oldest are folded.
	mostBatches = 40
	// Taking few at a time keeps the rest under that limit.
	batchesPerTake = 4
)

// feed holds a session's news until its sink takes them, in bounded memory.
type feed struct {
	open   Profile
	weight int
	// serial changes with the open batch.
	serial  uint64
	closed  []Profile
	backlog *Totals
}

// place finds a sample in the open batch, for as long as that stays open.
type place struct {
	serial uint64
	index  int
}

func (f *feed) at(p place) *Sample {
	if p.serial != f.serial+1 {
		return nil
	}
	return &f.open.Samples[p.index]
}

func (f *feed) addSample(key Key) place {
	f.makeRoom(len(key.Path) + len(key.Target))
	f.open.Samples = append(f.open.Samples, Sample{Key: key})
	return place{f.serial + 1, len(f.open.Samples) - 1}
}

func (f *feed) addEvent(event Event, text int) {
	f.makeRoom(text)
	f.open.Events = append(f.open.Events, event)
}

func (f *feed) makeRoom(text int) {
	if f.weight >= batchWeight {
		f.closeBatch()
		f.open.Samples = make([]Sample, 0, batchWeight)
	} else if len(f.open.Samples) == fewSamples {
		f.open.Samples = slices.Grow(f.open.Samples, batchWeight-fewSamples)
	}
	f.weight += 1 + text/sampleSize
}

func (f *feed) closeBatch() {
	if len(f.closed) == mostBatches {
		f.fold(f.closed[0])
		f.closed = slices.Delete(f.closed, 0, 1)
	}
	f.closed = append(f.closed, f.open)
	f.open, f.weight = Profile{}, 0
	f.serial++
}

// fold adds a batch to the backlog. Every call stays counted, and changes keep their paths.
func (f *feed) fold(batch Profile) {
	for i := range batch.Samples {
		if sample := &batch.Samples[i]; sample.Kind == File && !sample.Writes {
			sample.Path, sample.Kind = foldedName, Other
			batch.Lost.Names += sample.Count
		}
	}
	if f.backlog == nil {
		f.backlog = &Totals{}
	}
	f.backlog.Add(batch)
}

// take returns at least one batch, oldest first, and more than one if any are left.
func (f *feed) take(all bool) (batches []Profile) {
	if f.backlog != nil {
		// Page by page, since a copy of all would double it.
		batches = append(batches, f.backlog.sum)
		for _, page := range f.backlog.samples.pages {
			batches = append(batches, Profile{Samples: page})
		}
		f.backlog = nil
	}
	count := len(f.closed)
	if count >= batchesPerTake && !all {
		count = batchesPerTake
	}
	batches = append(batches, f.closed[:count]...)
	if f.closed = slices.Delete(f.closed, 0, count); len(f.closed) == 0 {
		f.closeBatch()
		batches, f.closed = append(batches, f.closed[0]), nil
	}
	return batches
}
