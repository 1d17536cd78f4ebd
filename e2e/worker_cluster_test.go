package e2e_test

import (
	"strings"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

func TestWorkerPodsComeAndGoWithTheWork(t *testing.T) {
	onlyInCluster(t)
	t.Parallel()
	p := manifestOf(t)
	f := p.farSide("kubernetes")
	p.addWorker("box", f.pods(`, resources = { requests = { cpu = "10m" }, limits = { memory = "1Gi" } }`)+"\nsandbox = \"off\"\nslots = 2")
	p.configure(briefCycle)
	p.agent(`[ $PHASE != implement ] || { echo "said in the pod"; ls /var/run/secrets >>$NOTES/tokens; mark $(hostname); await go; }`)
	run := p.start("run", "--continuous", "--no-debt-sweep")
	run.prints("workers: box")
	same(t, "Jobs without work", f.admin("get", "jobs", "-o", "name"), "")
	p.output(p.root+"/front/kubectl", "config", "use-context", "other")
	for _, title := range []string{"One", "Two", "Three"} {
		p.tw(0, "add", title)
	}
	var pods []string
	need.Eventually(t, "two pods", func() bool {
		pods = strings.Fields(f.admin("get", "pods", "-o", "jsonpath={.items[*].metadata.name}"))
		return len(pods) == 2
	})
	for _, pod := range pods {
		p.reached(pod)
		same(t, "the pod", f.admin("get", "pod", pod, "-o", "jsonpath={.spec.serviceAccountName} {.spec.containers[0].resources.requests.cpu} {.spec.containers[0].resources.limits.memory}"), "agents 10m 1Gi")
		same(t, "its log", f.admin("logs", pod), "")
	}
	same(t, "the cluster's tokens in a pod", p.read(p.notes+"/tokens"), "")
	p.allow("go")
	need.Eventually(t, "the landings", func() bool { return len(p.landed()) == 3 })
	need.Eventually(t, "idle Jobs to go", func() bool { return f.admin("get", "jobs,pods", "-o", "name") == "" })
	p.tw(0, "add", "Four")
	need.Eventually(t, "a later task", func() bool { return len(p.landed()) == 4 })
	p.tw(0, "stop")
	omits(t, run.wait().all(), "has failed")
	f.leavesNothing()
}

func TestWorkerPodsThatCannotStartSayWhy(t *testing.T) {
	onlyInCluster(t)
	t.Parallel()
	p := manifestOf(t, "a")
	f := p.farSide("kubernetes")
	p.addWorker("view", f.pods(""))
	p.addWorker("image", `kubernetes = { image = "localhost/absent:1" }`)
	p.addWorker("empty", `kubernetes = { image = "localhost/pause:1" }`)
	p.addWorker("secret", strings.Replace(f.pods(""), `"variables"`, `"absent"`, 1))
	p.addWorker("account", strings.Replace(f.pods(""), `"agents"`, `"absent"`, 1))
	p.addWorker("rights", f.pods(`, namespace = "default"`))
	mentions(t, p.tw(api.ExitError, "run").all(),
		"view is set aside: it refuses the private view", "image is set aside: its pod cannot start (ErrImagePull",
		"empty is set aside: its pod ended as it started", `secret "absent" not found`, `serviceaccount "absent" not found`, "rights is set aside: kubectl: ", "forbidden")
	same(t, "agents that ran", p.read(p.notes+"/calls"), "")
	f.leavesNothing()
}

func TestWorkerPodThatWaitsForRoomDoesNotOutliveItsSupervisor(t *testing.T) {
	onlyInCluster(t)
	t.Parallel()
	p := manifestOf(t, "a")
	f := p.farSide("kubernetes", "TASKWARDEN_LEASE=4s")
	p.addWorker("box", f.pods(`, resources = { requests = { cpu = "1000" } }`))
	run := p.start("run", "--red-base")
	need.Eventually(t, "the reason on the screen", func() bool { return strings.Contains(p.row("a").Waits, "Insufficient cpu") })
	need.Eventually(t, "the deadline to move", func() bool {
		return f.admin("get", "jobs", "-o", "jsonpath={.items[*].spec.activeDeadlineSeconds}") != "15"
	})
	run.signal(syscall.SIGKILL)
	f.leavesNothing()
}
