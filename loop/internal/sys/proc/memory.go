package proc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/sys/proc/keeper"
)

// weighEvery is how often a tree's memory is added up.
const weighEvery = 250 * time.Millisecond

// memoryBound keeps a keeper's tree within a size. The kernel does so where the user
// has a cgroup to give; weighing the tree, which can be a moment late, does so anywhere.
// Its methods accept nil, for no bound.
type memoryBound struct {
	limit int64
	// cgroup is "" where the user has none, and kills counts those that were reported.
	cgroup string
	kills  int64
	// home is the supervisor's own cgroup.
	home string
}

// cgroupName holds the supervisor's process id.
const cgroupName = "taskwarden-%d-phase"

func newMemoryBound(limit int64) *memoryBound {
	m := &memoryBound{limit: limit}
	membership, _ := os.ReadFile("/proc/self/cgroup")
	_, own, unified := strings.Cut("\n"+string(membership), "\n0::")
	m.home = filepath.Join("/sys/fs/cgroup", strings.TrimSpace(own))
	// A cgroup with processes cannot hand controllers down, so ours goes beside this process's.
	parent := filepath.Dir(m.home)
	var stat unix.Stat_t
	// Root owns every cgroup, also those whose limits it is meant to stay within.
	if !unified || unix.Stat(parent, &stat) != nil || stat.Uid == 0 || int(stat.Uid) != os.Geteuid() {
		return m
	}
	removeAbandoned(parent)
	dir, err := os.MkdirTemp(parent, fmt.Sprintf(cgroupName, os.Getpid()))
	if err != nil {
		return m
	}
	if m.cgroup = dir; m.set("memory.max", limit) != nil {
		m.release()
	}
	_ = m.set("memory.swap.max", 0) // A machine without swap has no such file.
	return m
}

// removeAbandoned removes the cgroups that killed supervisors have left behind.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		var supervisor int
		if _, err := fmt.Sscanf(entry.Name(), cgroupName, &supervisor); err == nil {
			if _, alive := keeper.ReadStat(supervisor); !alive {
				_ = os.Remove(filepath.Join(parent, entry.Name()))
			}
		}
	}
}

func (m *memoryBound) set(name string, value int64) error {
	if m.cgroup == "" {
		return os.ErrNotExist
	}
	return os.WriteFile(filepath.Join(m.cgroup, name), strconv.AppendInt(nil, value, 10), 0)
}

// admit puts a keeper into the cgroup, so that what it starts next is born there.
func (m *memoryBound) admit(keeper int) {
	if m != nil && m.set("cgroup.procs", int64(keeper)) != nil {
		m.release()
	}
}

// spare takes the keeper out again. The kernel kills the largest process,
// which among many small ones would be the keeper, and the view would go with it.
func (m *memoryBound) spare(keeper int) {
	if m != nil && m.cgroup != "" {
		_ = os.WriteFile(filepath.Join(m.home, "cgroup.procs"), []byte(strconv.Itoa(keeper)), 0)
	}
}

func (m *memoryBound) release() {
	if m != nil && m.cgroup != "" {
		_ = os.Remove(m.cgroup)
		m.cgroup = ""
	}
}

// killedByKernel reports whether the cgroup has lost a process to its limit since the last call.
func (m *memoryBound) killedByKernel() bool {
	if m == nil || m.cgroup == "" {
		return false
	}
	before := m.kills
	m.kills = sumOf(filepath.Join(m.cgroup, "memory.events"), "oom_kill ")
	return m.kills > before
}

func (m *memoryBound) exceeded(keeper int) bool {
	if m.cgroup != "" {
		return m.killedByKernel()
	}
	// A tree holds no more than its machine does, and that takes one file to find out.
	if inUse := machineMemory(); inUse > 0 && inUse <= m.limit {
		return false
	}
	pids := tree(keeper)
	over := func(file string, fields ...string) bool {
		var kilobytes int64
		for _, pid := range pids {
			kilobytes += sumOf(fmt.Sprintf("/proc/%d/%s", pid, file), fields...)
		}
		return kilobytes<<10 > m.limit
	}
	// The first sum is quick, but counts what forked processes share once for each.
	return over("status", "RssAnon:", "RssShmem:", "VmSwap:") && over("smaps_rollup", "Pss_Anon:", "Pss_Shmem:", "SwapPss:")
}

// machineMemory is what all processes together hold of the kinds of memory that are weighed, in bytes, or 0 if that is unknown.
func machineMemory() int64 {
	text, _ := os.ReadFile("/proc/meminfo")
	if sumIn(text, "AnonPages:") == 0 {
		return 0
	}
	return (sumIn(text, "AnonPages:", "Shmem:", "SwapTotal:") - sumIn(text, "SwapFree:")) << 10
}

// sumOf adds up the numbers that follow these words at the start of a file's lines.
func sumOf(file string, fields ...string) int64 {
	text, _ := os.ReadFile(file)
	return sumIn(text, fields...)
}

func sumIn(text []byte, fields ...string) (sum int64) {
	for _, field := range fields {
		if _, rest, found := bytes.Cut(text, []byte("\n"+field)); found {
			var value int64
			_, _ = fmt.Sscan(string(rest[:min(len(rest), 32)]), &value)
			sum += value
		}
	}
	return sum
}

func (m *memoryBound) reason() error {
	return fmt.Errorf("it took over %d MiB of memory (sandbox.memory)", m.limit>>20)
}
