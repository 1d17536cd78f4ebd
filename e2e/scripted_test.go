package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"

	"taskwarden/e2e/need"
)

// agentPreamble is what every scripted agent can use.
const agentPreamble = `
TASK=$TASKWARDEN_TASK PHASE=$TASKWARDEN_PHASE
# N counts this task's runs of this phase, from 1. PROMPT is a file.
N=1; while [ -e "$NOTES/prompt.$TASK.$PHASE.$N" ]; do N=$((N + 1)); done
PROMPT=$NOTES/prompt.$TASK.$PHASE.$N
cat >"$PROMPT"
echo "$TASK $PHASE" >>"$NOTES/calls"

# block KIND JSON prints a block and ends the run.
block() { printf '<!-- AGENT_%s_START -->\n%s\n<!-- AGENT_%s_END -->\n' "$1" "$2" "$1"; exit 0; }
# summary [STATUS [MORE_JSON_FIELDS]]
summary() { block SUMMARY "{\"taskId\": \"$TASK\", \"status\": \"${1:-completed}\"${2:+, $2}}"; }
# fixed ends a fix that has mended comment 1.
fixed() { summary completed '"answers": [{"comment": 1, "fixed": true, "text": "mended"}]'; }
approve() { block REVIEW '{"verdict": "approve", "comments": []}'; }
# changes FILE LINE SEVERITY TEXT
changes() { block REVIEW "{\"verdict\": \"changes\", \"comments\": [{\"file\": \"$1\", \"line\": $2, \"severity\": \"$3\", \"text\": \"$4\"}]}"; }
# mark NAME is for the test's reached, and await NAME for its allow.
mark() { : >"$NOTES/$1"; }
await() { until [ -e "$NOTES/$1" ]; do sleep 0.02; done; }
`

const agentDefaults = `
case $PHASE in
implement) echo "$TASK" >"$TASK.txt"; summary ;;
review) approve ;;
*) summary ;;
esac
`

// agent sets the scripted agent: some sh that runs at each phase, after
// agentPreamble. If it does not end the run, agentDefaults does.
func (p *project) agent(script string) {
	p.write(filepath.Join(p.root, "agent.sh"), agentPreamble+script+agentDefaults)
}

// phases lists the phases that a task's agents were called for, in order, with spaces between.
func (p *project) phases(task string) string {
	var phases []string
	for line := range strings.Lines(p.read(filepath.Join(p.notes, "calls"))) {
		if phase, ok := strings.CutPrefix(line, task+" "); ok {
			phases = append(phases, strings.TrimSpace(phase))
		}
	}
	return strings.Join(phases, " ")
}

// prompt returns what a task's nth run of a phase was told.
func (p *project) prompt(task, phase string, n int) string {
	return p.read(filepath.Join(p.notes, fmt.Sprintf("prompt.%s.%s.%d", task, phase, n)))
}

// reached waits for the agent's `mark name`.
func (p *project) reached(name string) {
	p.tb.Helper()
	need.Eventually(p.tb, "the agent to reach "+name, func() bool { return p.exists(filepath.Join(p.notes, name)) })
}

// allow ends the agent's `await name`.
func (p *project) allow(name string) { p.write(filepath.Join(p.notes, name), "") }
