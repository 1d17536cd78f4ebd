package sandbox

import (
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// reuseFor bounds the life of a ruleset, which holds on to deleted files and
// does not know of later mounts.
const reuseFor = 5 * time.Second

// sight is what a ruleset took a path for. A missing path has only its name.
type sight struct {
	path          string
	device, inode uint64
	// listed marks a folder whose entries were granted one by one, and changed is when they last changed.
	listed  bool
	changed int64
}

func see(path string, listed bool) sight {
	s := sight{path: path, listed: listed}
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) == nil {
		if s.device, s.inode = stat.Dev, stat.Ino; listed {
			s.changed = stat.Ctim.Nano()
		}
	}
	return s
}

// settled reports whether a further change would get another time: a file
// system's clock moves in ticks, or in whole seconds.
func (s sight) settled() bool {
	tick := 20 * time.Millisecond
	if s.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, s.changed)) > tick
}

// recent holds the latest rulesets by their rules. Hiding a secret takes a grant
// on each of its neighbours, which costs more than starting the child does.
// Children that share a ruleset still get a Landlock domain each.
var recent = rulesets{byRules: map[string]*ruleset{}}

type rulesets struct {
	mu      sync.Mutex
	byRules map[string]*ruleset
}

func (r *Rules) key() string {
	var lists []string
	for _, paths := range []Paths{r.Secrets, r.Read, r.Write, r.Sockets} {
		lists = append(lists, strings.Join(paths, "\x00"))
	}
	return strings.Join(lists, "\x00\x00")
}

// find returns a copy of the ruleset for key, or nil unless making it anew would give the same.
func (c *rulesets) find(key string) *os.File {
	c.mu.Lock()
	defer c.mu.Unlock()
	set := c.byRules[key]
	if set == nil {
		return nil
	}
	for _, was := range set.sights {
		if see(was.path, was.listed) != was {
			return nil
		}
	}
	return set.copy()
}

// keep takes over a ruleset, and closes it in time.
func (c *rulesets) keep(key string, set *ruleset) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byRules[key]; old != nil {
		unix.Close(old.fd)
	}
	c.byRules[key] = set
	time.AfterFunc(reuseFor, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.byRules[key] == set {
			delete(c.byRules, key)
			unix.Close(set.fd)
		}
	})
}

func (s *ruleset) copy() *os.File {
	fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "landlock")
}
