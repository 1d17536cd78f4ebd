package tracer

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Processes come and go while /proc is read, so every failure here reads as "nothing".

func procPath(pid int, rest string) string { return "/proc/" + strconv.Itoa(pid) + "/" + rest }

func readProc(pid int, rest string) string {
	fd, err := unix.Open(procPath(pid, rest), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	return readFromStart(fd)
}

// readFromStart reads up to 16 KiB, which is also the limit on a command line under eBPF.
func readFromStart(fd int) string {
	var buffer [16 << 10]byte
	size, _ := unix.Pread(fd, buffer[:], 0)
	return string(buffer[:max(size, 0)])
}

func numbersIn(words []string) (numbers []int) {
	for _, word := range words {
		if number, err := strconv.Atoi(word); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func numberedEntries(dir string) []int {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(-1)
	return numbersIn(names)
}

func threadFile(tid int, name string) string { return "task/" + strconv.Itoa(tid) + "/" + name }

var kernelListsChildren = sync.OnceValue(func() bool {
	return unix.Access("/proc/thread-self/children", unix.F_OK) == nil
})

// childLister returns a function that lists a process's children as of about now.
func childLister() func(pid int) []int {
	if !kernelListsChildren() {
		return scanForChildren()
	}
	return func(pid int) (children []int) {
		for _, tid := range numberedEntries(procPath(pid, "task")) {
			children = append(children, numbersIn(strings.Fields(readProc(pid, threadFile(tid, "children"))))...)
		}
		return children
	}
}

func scanForChildren() func(pid int) []int {
	children := map[int][]int{}
	for _, pid := range numberedEntries("/proc") {
		if status, ok := parseStat(readProc(pid, "stat")); ok {
			children[status.parent] = append(children[status.parent], pid)
		}
	}
	return func(pid int) []int { return children[pid] }
}

type procStatus struct {
	comm   string
	parent int
	// born tells a process from a later one with the same id.
	born string
}

// parseStat reads /proc/PID/stat, in which the name may hold spaces and brackets.
func parseStat(text string) (procStatus, bool) {
	const parentField, bornField = 1, 19
	from, to := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if from < 0 || to < from {
		return procStatus{}, false
	}
	fields := strings.Fields(text[to+1:])
	if len(fields) <= bornField {
		return procStatus{}, false
	}
	parent, err := strconv.Atoi(fields[parentField])
	return procStatus{comm: text[from+1 : to], parent: parent, born: fields[bornField]}, err == nil
}

// procField reads the number on a line such as "rchar: 12" or "flags:\t0100002".
func procField(text, name string, base int) uint64 {
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(line, name+":"); found {
			number, _ := strconv.ParseUint(strings.TrimSpace(value), base, 64)
			return number
		}
	}
	return 0
}

// traffic is the calls and bytes in one direction.
type traffic struct{ calls, bytes uint64 }

func (t traffic) plus(o traffic) traffic { return traffic{t.calls + o.calls, t.bytes + o.bytes} }

func (t traffic) minus(o traffic) traffic {
	return traffic{t.calls - min(t.calls, o.calls), t.bytes - min(t.bytes, o.bytes)}
}

// ioCounters is /proc/PID/io, which includes the children that the process has reaped.
type ioCounters struct{ read, written traffic }

func parseIO(text string) ioCounters {
	return ioCounters{
		read:    traffic{procField(text, "syscr", 10), procField(text, "rchar", 10)},
		written: traffic{procField(text, "syscw", 10), procField(text, "wchar", 10)},
	}
}

func (c ioCounters) plus(o ioCounters) ioCounters {
	return ioCounters{c.read.plus(o.read), c.written.plus(o.written)}
}

func (c ioCounters) minus(o ioCounters) ioCounters {
	return ioCounters{c.read.minus(o.read), c.written.minus(o.written)}
}

// reapedIO is the I/O of a process's reaped children and ended threads.
func reapedIO(pid int) ioCounters {
	counters := parseIO(readProc(pid, "io"))
	for _, tid := range numberedEntries(procPath(pid, "task")) {
		counters = counters.minus(parseIO(readProc(pid, threadFile(tid, "io"))))
	}
	return counters
}

type openFile struct {
	path   string
	offset uint64
	writes bool
}

// openFiles lists a process's regular files by descriptor, up to a bound on the work.
func openFiles(pid int) map[int]openFile {
	const mostDescriptors = 256
	fds := numberedEntries(procPath(pid, "fd"))
	files := map[int]openFile{}
	for _, fd := range fds[:min(len(fds), mostDescriptors)] {
		link := procPath(pid, "fd/"+strconv.Itoa(fd))
		var status unix.Stat_t
		path, _ := os.Readlink(link)
		if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/memfd:") ||
			unix.Stat(link, &status) != nil || status.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if status.Nlink == 0 {
			path = strings.TrimSuffix(path, " (deleted)")
		}
		info := readProc(pid, "fdinfo/"+strconv.Itoa(fd))
		files[fd] = openFile{path, procField(info, "pos", 10), procField(info, "flags", 8)&unix.O_ACCMODE != unix.O_RDONLY}
	}
	return files
}
