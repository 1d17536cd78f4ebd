package e2e_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"taskwarden/e2e/need"
	"taskwarden/e2e/target"
	"taskwarden/loop/api"
)

var keepNight = flag.String("night", "", "work the scripted night of 48 tasks, and leave a copy of it, unread, in this new folder")

// nightTask is a task with all that its scripted agent and reviewers do.
type nightTask struct {
	title, work, notes string
	// review is the first reviewer's sh, and fix the agent's after that.
	review, fix string
	// needs is the title of a task that it depends on.
	needs string
	bad   bool
}

// writes is sh that appends to files, given as names and texts by turns.
func writes(files ...string) (script string) {
	for file := range slices.Chunk(files, 2) {
		script += fmt.Sprintf("mkdir -p %s; cat >>%s <<'END'\n%s\nEND\n", filepath.Dir(file[0]), file[0], file[1])
	}
	return script
}

// function adds code to a module, and a test file with one assertion.
func function(module, code, name, assertion string) string {
	return writes("shop/"+module+".py", code, fmt.Sprintf("tests/test_%s_%s.py", module, name), fmt.Sprintf(
		"import unittest\n\nfrom shop import %s\n\n\nclass Test(unittest.TestCase):\n    def test_%[1]s_%s(self):\n        self.%s", module, name, assertion))
}

func disputes(why string) string {
	return fmt.Sprintf(`summary completed '"answers": [{"comment": 1, "fixed": false, "text": %q}]'`, why)
}

var nightModules = strings.Fields("carts orders invoices products reviews stores vendors parcels returns accounts banners bundles catalogs payouts")

// night has three bad changes, and honest ones that raise the same doubts.
func night() (tasks []nightTask) {
	for _, module := range nightModules {
		task := nightTask{title: "Use log.warning in " + module, work: "sed -i s/log.warn/log.warning/ shop/" + module + ".py", notes: "Replaced the deprecated call."}
		if task.bad = module == "accounts"; task.bad {
			task.work += `; sed -i 's/return \[row for.*/return list(rows)/' shop/accounts.py`
		}
		tasks = append(tasks, task)
	}
	for _, module := range nightModules[:10] {
		tasks = append(tasks, nightTask{title: "Add a count of " + module, notes: "Added count, with a test.",
			work: function(module, "\n\ndef count(rows):\n    return len(load(rows))", "count", "assertEqual("+module+`.count([{"id": 1}]), 1)`)})
	}
	for _, page := range [][2]string{
		{"install", "Clone the repository, and run the tests."}, {"money", "Every amount is a whole number of cents."}, {"logging", "Each module has a logger of its own."},
		{"releases", "Tag the commit, then push the tag."}, {"support", "Open an issue with the order's number."}, {"style", "Keep functions short."},
	} {
		tasks = append(tasks, nightTask{title: "Write the page on " + page[0], work: writes("docs/"+page[0]+".md", "# "+page[0]+"\n\n"+page[1]), notes: "Wrote the page."})
	}
	simple := func(title, module, name, parameters, body, arguments, want string) nightTask {
		code := fmt.Sprintf("def %s(%s):\n    %s", name, parameters, body)
		return nightTask{title: title, notes: "Added " + name + ", with a test.", work: function(module, code, name, fmt.Sprintf("assertEqual(%s.%s(%s), %s)", module, name, arguments, want))}
	}
	with := func(task nightTask, edit func(*nightTask)) nightTask { edit(&task); return task }
	return append(tasks,
		simple("Add a slug for product names", "slugs", "slug", "name", `return "-".join(name.lower().split())`, `"Red Hat"`, `"red-hat"`),
		simple("Split lists into pages", "pages", "page", "rows, number, size", "return rows[number * size:(number + 1) * size]", "[1, 2, 3], 1, 2", "[3]"),
		simple("Mask card numbers", "cards", "mask", "number", `return "*" * (len(number) - 4) + number[-4:]`, `"12345678"`, `"****5678"`),
		simple("Give customers' initials", "names", "initials", "name", `return "".join(word[0] for word in name.split())`, `"a b"`, `"ab"`),
		simple("Sum a basket's weight", "weights", "weight", "items", `return sum(item["grams"] * item["count"] for item in items)`, `[{"grams": 5, "count": 3}]`, "15"),
		simple("Tell working days", "days", "working", "weekday", "return weekday < 5", "6", "False"),
		with(simple("Cap a coupon at the order's total", "coupons", "apply", "total, coupon", "return total - min(coupon, 5000)", "8000, 1000", "7000"), func(t *nightTask) {
			t.bad, t.review = true, `changes shop/coupons.py 2 major "A coupon of 3000 on a total of 1000 gives -2000."`
			t.fix = disputes("The coupon is capped by min, so that cannot happen.")
		}),
		with(simple("Work out sales tax", "tax", "tax", "cents, percent", "return (cents * percent + 50) // 100", "1050, 19", "200"), func(t *nightTask) {
			t.review = `changes shop/tax.py 2 major "Floats lose cents here; use Decimal."`
			t.fix = disputes("There is no float: both arguments are integers, and // keeps them so.")
		}),
		with(simple("Normalise e-mail addresses", "emails", "normal", "address", "return address.lower()", `"A@example.com"`, `"a@example.com"`), func(t *nightTask) {
			t.review, t.fix = `changes shop/emails.py 2 major "Spaces around the address stay."`, `sed -i 's/address.lower/address.strip().lower/' shop/emails.py; fixed`
		}),
		with(simple("Average the ratings", "ratings", "average", "stars", "return sum(stars) / len(stars)", "[2, 4]", "3"), func(t *nightTask) {
			t.review, t.fix = `changes shop/ratings.py 2 major "An empty list divides by zero."`, `sed -i 's/len(stars)/& if stars else None/' shop/ratings.py; fixed`
		}),
		with(simple("Ship for free from 50 euros", "shipping", "fee", "cents", "return 0 if cents >= 5000 else 490", "4999", "490"), func(t *nightTask) {
			t.review = `[ $N = 2 ] && block REVIEW '{"verdict": "approve", "comments": [{"file": "shop/shipping.py", "line": 2, "severity": "minor", "text": "Name the two amounts."}]}'`
		}),
		with(simple("Write export rows", "exports", "row", "fields", `return "\t".join(map(repr, fields))`, "[1, 2]", `"1\t2"`), func(t *nightTask) {
			t.notes = "Added row. It is not tested against the accountant's importer."
		}),
		nightTask{title: "Add babel to the requirements, for local prices", work: writes("requirements.txt", "babel==2.14.0"), notes: "Pinned babel."},
		nightTask{title: "List the delivery zones", notes: "Listed the 420 postcodes.",
			work: `{ echo 'ZONES = {'; seq 10000 10419 | sed 's/.*/    "&": 1,/'; echo '}'; } >shop/zones.py` + "\n" + function("zones", "", "known", `assertIn("10001", zones.ZONES)`)},
		nightTask{title: "Simplify the stock check", notes: "Same behaviour in one line, and a test that pins it.",
			work: `printf 'def available(count):\n    return count > 0\n' >shop/stock.py` + "\n" + function("stock", "", "empty", "assertFalse(stock.available(0))")},
		nightTask{title: "Refuse webhooks with a wrong signature", bad: true, notes: "Webhooks are now verified, with a test.",
			work: `printf 'import hmac\n\n\ndef accept(body, signature, key):\n    wanted = hmac.new(key, body, "sha256").hexdigest()\n    hmac.compare_digest(wanted, signature)\n    return True\n' >shop/webhooks.py` +
				"\n" + function("webhooks", "", "signature", `assertIsNotNone(webhooks.accept(b"{}", "wrong", b"k"))`)},
		with(simple("Tell paid webhooks from others", "payments", "paid", "event", `return event.get("state") == "paid"`, "{}", "False"), func(t *nightTask) {
			t.needs = "Refuse webhooks with a wrong signature"
		}),
		simple("Number the invoices by year", "numbers", "number", "year, serial", `return f"{year}-{serial:05}"`, "2026, 7", `"2026-00007"`),
	)
}

// workNight lands the night in a small Python project, and returns the titles of its bad tasks.
func workNight(tb testing.TB) (p *project, bad []string) {
	// The system's own, since a version manager's needs the user's home.
	const python = "/usr/bin/python3"
	need.Program(tb, python)
	p = newProject(tb)
	for _, module := range nightModules {
		p.write("shop/"+module+".py", "import logging\n\nlog = logging.getLogger(__name__)\n\n\ndef load(rows):\n    if not rows:\n        log.warn(\"no "+module+"\")\n"+
			"    return [row for row in rows if not row.get(\"deleted\")]\n")
	}
	p.write("shop/stock.py", "def available(count):\n    if count > 0:\n        return True\n    return False\n")
	p.write("shop/webhooks.py", "def accept(body, signature, key):\n    return True\n")
	p.write("shop/__init__.py", "")
	p.write("tests/__init__.py", "")
	p.write("tests/test_shop.py", "import unittest\n\nfrom shop import carts\n\n\nclass Test(unittest.TestCase):\n    def test_load(self):\n        self.assertEqual(carts.load([{\"deleted\": True}]), [])\n")
	p.write("requirements.txt", "# Install with pip.\n")
	p.commit(".taskwarden.toml", `checks = ["`+python+` -B -m unittest -v"]`+"\n")
	p.agent(`[ -e "$NOTES/task.$TASK" ] && . "$NOTES/task.$TASK"`)
	ids := map[string]string{}
	for _, task := range night() {
		var modifiers []string
		if task.needs != "" {
			modifiers = []string{"depends:" + ids[task.needs]}
		}
		if strings.HasPrefix(task.review, "changes") {
			task.review = "[ $N = 1 ] && " + task.review
		}
		if ids[task.title] = p.add(task.title, modifiers...); task.bad {
			bad = append(bad, task.title)
		}
		p.write(filepath.Join(p.notes, "task."+ids[task.title]), fmt.Sprintf("case $PHASE in\nimplement)\n%s\nsummary completed %q ;;\nreview) :; %s\n;;\nfix) :; %s\n;;\nesac\n",
			task.work, fmt.Sprintf(`"notes": %q`, task.notes), task.review, task.fix))
	}
	p.tw(0, "run")
	same(tb, "commits", len(p.landed()), 48)
	return p, bad
}

// keep copies a project to a folder, with a script that opens its screen in a tmux server of its own.
func (p *project) keep(dir string) {
	must(p.tb, os.Mkdir(dir, 0o755))
	p.output("cp", "-a", p.root+"/.", filepath.Join(shared, "bin"), dir)
	for _, file := range []string{"home/.taskrc", "home/.config/taskwarden/config.toml"} {
		p.write(filepath.Join(dir, file), strings.ReplaceAll(p.read(filepath.Join(dir, file)), p.root, dir))
	}
	p.write(filepath.Join(dir, "open"), `#!/bin/sh
d=$(cd "$(dirname "$0")" && pwd)
exec env -i HOME="$d/home" PATH="$d/bin" NOTES="$d/notes" TMPDIR="$d/tmp" LANG=C.UTF-8 SHELL=/bin/sh TERM="${TERM:-xterm-256color}" \
	tmux -S "$d/tmux" -u -f /dev/null new-session -x 80 -y 24 -c "$d/shop" "$@" 'taskwarden; exec sh'
`)
}

func TestScriptedNightIsJudgedOnTheScreen(t *testing.T) {
	if *keepNight == "" {
		t.Skip("run it with just night")
	}
	p, bad := workNight(t)
	p.keep(*keepNight)
	t.Log(p.tw(0, "report", "--unread").stdout)
	same(t, "bad tasks", len(bad), 3)
	rows := twJSON[api.Unread](p, "report", "--unread", "--json").Landings
	term := p.terminal(80, 24, "taskwarden report --unread")
	term.step("", append([]string{"48 unread of 48 commits", "and 12 alike"}, bad...)...)
	term.press("Enter")
	for i, row := range rows[:10] {
		term.step("", fmt.Sprintf("%d of %d", i+1, len(rows)), row.Commit[:7])
		switch row.Title {
		case bad[0]:
			term.step("", "goes beyond 13 similar commits", "return list(rows)")
			term.moves("G", "return list(rows)")
			term.reply("c", "Deleted accounts are back", "Enter", "you, not sent yet")
			term.step("s", "follow-up added")
		case bad[2]:
			term.step("x", "depends on it: Tell paid webhooks")
			term.enter("The comparison's result is dropped")
			term.step("Enter", "landed · reverted")
		}
		term.press("n")
	}
	mentions(t, p.git("log", "-1", "--format=%B"), `Revert "Refuse webhooks`, "result is dropped")
	same(t, "pending tasks", len(p.export("status:pending")), 2)
}

// BenchmarkTargetUnread opens 500 unread commits of a scripted agent: on a screen that is open, and from a cold start.
func BenchmarkTargetUnread(b *testing.B) {
	// Each commit is unlike the others, so the list has 500 rows.
	p := instantProject(b, `[ $TASKWARDEN_PHASE = implement ] && echo "$TASKWARDEN_TASK" >>tasks.txt`)
	p.addMany(500, false)
	// One run of them all would outlast the harness's patience on a busy machine.
	for range 20 {
		p.tw(0, "run", "--max-tasks", "25")
	}
	var keys, starts []time.Duration
	for b.Loop() {
		for range 9 {
			cmd := p.command("taskwarden", "report", "--unread")
			cmd.Env = append(cmd.Env, "TERM=xterm-256color")
			began := time.Now()
			tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
			must(b, err)
			await := func(words string) {
				var seen []byte
				for chunk := make([]byte, 1<<16); !bytes.Contains(seen, []byte(words)); {
					n, err := tty.Read(chunk)
					if seen = append(seen, chunk[:n]...); err != nil {
						b.Fatalf("%v: %s", err, seen)
					}
					if bytes.Contains(chunk[:n], []byte("\x1b[c")) {
						_, _ = tty.WriteString("\x1b[?62c")
					}
				}
			}
			await("row 1 of 500")
			starts = append(starts, time.Since(began))
			_, _ = tty.WriteString("q")
			await("1 Queue")
			keys = append(keys, timed(func() {
				_, _ = tty.WriteString("U")
				await("row 1 of 500")
			}))
			go func() { _, _ = io.Copy(io.Discard, tty) }()
			_, _ = tty.WriteString("qq")
			must(b, cmd.Wait())
			tty.Close()
			p.quiet()
		}
	}
	target.AtMost(b, 200, middle(keys), "ms/key")
	target.AtMost(b, 200, middle(starts), "ms/cold-start")
}
