set shell := ["bash", "-o", "pipefail", "-cu"]

tools := env_var_or_default("TASKWARDEN_TEST_TOOLS", env_var_or_default("XDG_CACHE_HOME", env_var("HOME") / ".cache") / "taskwarden-test")
export PATH := tools / "bin" + ":" + env_var("PATH")

# Build ./taskwarden
build:
    go build -o taskwarden .

# Install what is missing, lint, and run every test
test:
    e2e/run.sh

# Run gofmt, go vet and golangci-lint
lint:
    e2e/run.sh lint

# Remake the committed BPF objects; needs clang and libbpf-dev
bpf:
    bpf/build.sh

# Measure the targets, one at a time, and fail if one is missed; needs root
bench pattern="Target":
    e2e/run.sh install
    e2e/bench.sh '{{pattern}}'

# Run the slow scenarios too, kill the supervisor over a thousand times, and hunt at length for a broken promise
soak:
    go test -race -p 1 ./e2e ./e2e/tracing ./loop/internal/agent ./loop/internal/worker/sandbox/fence -soak -v -timeout 3h | grep -Ev '^ *(=== |--- PASS)'

# Run the conformance suite and a whole task on real ACP agents; needs root, and Node 22 or micromamba
acp:
    e2e/run.sh agents
    e2e/agents/acp/install.sh
    go test -p 1 ./loop/internal/agent ./e2e -run 'TestACPConformance|TestRealACP' -acp -soak -v -timeout 30m | grep -Ev '^ *=== '

# Run e2e/kernels/scenarios on Debian's kernels in QEMU; needs qemu-system-x86
kernels versions="6.1 6.12" only=".":
    e2e/kernels/run.sh '{{versions}}' '{{only}}'

# Watch the demo
demo:
    go run . demo

# Build a tarball and a .deb in dist/
dist:
    e2e/dist.sh

# Install each package, and from a fresh clone, and run the demo as an ordinary user; needs root
ship:
    go test ./e2e -run TestShipped -ship -v -timeout 30m

# Rewrite docs/commands.md from the code
docs:
    go test ./tui/internal/cli -run TestCommandReference -rewrite

# Remake the README's picture from the demo; needs imagemagick and fonts-dejavu-core
picture:
    go run -tags picture ./e2e/picture

# Save screens of real agent CLIs on scripted tasks, to judge by looking; needs root
captures folder="/tmp/taskwarden-captures":
    go test ./e2e -run TestCapture -captures {{absolute_path(folder)}}

# Work a scripted night of 48 tasks, judge it on the screen, and leave an unread copy in a new folder
night folder="/tmp/taskwarden-night":
    go test ./e2e -run TestScriptedNight -night {{absolute_path(folder)}} -v

# Count the cheats that the proof stops, and the honest changes that it holds
cheats:
    e2e/run.sh install
    go test ./e2e -run TestCheatsAndHonestChanges -cheats -v -timeout 90m | grep -Ev '^ *(=== |--- PASS)'

# Run every scenario with a forge on Gitea, and on a stand-in that is held to GitHub's API description
forges:
    e2e/run.sh install
    [ -d {{tools}}/github ] || npm install --silent --ignore-scripts --prefix {{tools}}/github @octokit/openapi@23.0.2
    go test ./e2e -run TestForge -forges -github-description {{tools}}/github/node_modules/@octokit/openapi/generated/api.github.com.json -timeout 30m

# Run the workers' suite and every mishap on this machine, a pipe, sshd and a one-node Kubernetes; needs root and micromamba
cluster:
    e2e/run.sh install
    go test ./e2e -run TestWorker -soak -v -parallel 4 -timeout 30m | grep -Ev '^ *=== '
    # Beside the cluster, parts of /proc are covered, and the kernel then refuses the private view.
    e2e/cluster/run.sh go test ./e2e -run 'TestWorkerPod|TestWorker(Does|Checks|Shows|Hands|IsLostIn).*/kubernetes' -soak -cluster -v -parallel 4 -timeout 30m | grep -Ev '^ *=== '
