package e2e_test

import (
	"fmt"
	"path/filepath"
)

// streamPreamble has the scripted agent speak Claude Code's stream.
const streamPreamble = `
# option NAME prints that option's value.
ARGS=$*; option() { echo "$ARGS" | sed -n "s/.*$1 \([^ ]*\).*/\1/p"; }
jq -nc --arg id "$(option --resume)" --arg new "s$$" '{type: "system", subtype: "init", session_id: (if $id == "" then $new else $id end)}'
# result JQ_FIELDS ends the stream, at a price of USD, with TEXT as its words.
result() { jq -nc --arg text "$TEXT" "{type: \"result\", result: \$text, total_cost_usd: (${USD:-0}), $1}"; }
block() { TEXT=$(printf '<!-- AGENT_%s_START -->\n%s\n<!-- AGENT_%s_END -->' "$1" "$2" "$1"); result 'is_error: false'; exit 0; }
# refused HTTP_STATUS MESSAGE
refused() { TEXT=$2; result "is_error: true, api_error_status: $1"; exit 1; }
# limited SECONDS is a usage limit that ends after so long.
limited() { jq -nc "{type: \"rate_limit_event\", rate_limit_info: {status: \"rejected\", resetsAt: $(($(date +%s) + $1))}}"; refused 429 'limit hit'; }
`

// streamingAgent is agent for a scripted stand-in of Claude Code. It is for what the
// supervisor does about an outcome; that each real CLI gives it is TestConformance's to show.
func (p *project) streamingAgent(script string) {
	p.write(filepath.Join(p.home, ".config/taskwarden/config.toml"), fmt.Sprintf(
		"[agent]\nuse = \"claude\"\ncommand = [\"sh\", %q]\n[sandbox]\nwrite = [%q]\n", filepath.Join(p.root, "agent.sh"), p.notes))
	p.agent(streamPreamble + script)
}
