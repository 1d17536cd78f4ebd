package bpf

import (
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	ringHeaderSize = 8
	ringBusy       = 1 << 31
	ringDiscarded  = 1 << 30
	// maxRecordSize is above that of struct scratch's largest record.
	maxRecordSize = 64 << 10
)

// ring reads the kernel's ring buffer in place. The library's reader would copy
// each record and map all of the buffer twice.
type ring struct {
	consumer, producer *uint64
	// data repeats its start after size bytes, so that no record wraps around.
	data []byte
	size uint64
}

func (p *Probe) mapRing(fd, size int) (ring, error) {
	page := os.Getpagesize()
	ours, err := p.mmap(fd, 0, page, unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		return ring{}, err
	}
	kernels, err := p.mmap(fd, page, page+size+maxRecordSize, unix.PROT_READ)
	if err != nil {
		return ring{}, err
	}
	return ring{
		consumer: (*uint64)(unsafe.Pointer(&ours[0])), producer: (*uint64)(unsafe.Pointer(&kernels[0])),
		data: kernels[page:], size: uint64(size),
	}, nil
}

// end is the position after the last record that has been begun.
func (r ring) end() uint64 { return atomic.LoadUint64(r.producer) }

// drain passes on about room bytes of the records before end, and reports whether those were all.
func (r ring) drain(end, room uint64, each func(record []byte)) bool {
	// Handing room back for every record would bounce a cache line between CPUs.
	const releaseEvery = 64 << 10
	at := atomic.LoadUint64(r.consumer)
	for released, stop := at, min(end, at+room); at < stop; {
		rest := r.data[at&(r.size-1):]
		header := atomic.LoadUint32((*uint32)(unsafe.Pointer(&rest[0])))
		if header&ringBusy != 0 {
			runtime.Gosched()
			continue
		}
		length := uint64(header &^ ringDiscarded)
		if header&ringDiscarded == 0 {
			each(rest[ringHeaderSize : ringHeaderSize+length])
		}
		if at += ringHeaderSize + (length+7)&^7; at-released >= releaseEvery {
			atomic.StoreUint64(r.consumer, at)
			released = at
		}
	}
	atomic.StoreUint64(r.consumer, at)
	return at >= end
}
