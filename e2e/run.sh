#!/usr/bin/env bash
# Installs what a fresh Debian machine lacks, then lints and runs every test.
#   e2e/run.sh           all of it
#   e2e/run.sh install   only the installing, with the tracers that the benchmarks compare with
#   e2e/run.sh agents    only the installing of the agents' CLIs
#   e2e/run.sh lint      only gofmt, go vet and golangci-lint
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${TASKWARDEN_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/taskwarden-test}
mkdir -p "$tools/bin"
export PATH="$tools/bin:$PATH"
golangci=v2.12.2

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }
have() { command -v "$1" >/dev/null; }

install_debian() {
  local wanted=(gcc:gcc git:git task:taskwarrior timew:timewarrior tmux:tmux strace:strace rg:ripgrep
    git-lfs:git-lfs git-crypt:git-crypt pre-commit:pre-commit
    vim:vim bwrap:bubblewrap socat:socat ip:iproute2 jq:jq setcap:libcap2-bin gpg:gnupg
    ssh-keygen:openssh-client npm:npm cargo:cargo python3:python3 make:make setpriv:util-linux
    script:bsdutils perl:perl pytest-3:python3-pytest "$@")
  local missing=() sudo=()
  [[ -e /usr/include/stdlib.h ]] || missing+=(libc6-dev)
  /usr/bin/python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
  for pair in "${wanted[@]}"; do
    PATH=$PATH:/usr/sbin:/sbin have "${pair%%:*}" || missing+=("${pair##*:}")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  # Debian 12's own Rust is too old to build pueue.
  if apt-cache show cargo-web &>/dev/null; then missing=("${missing[@]/#cargo/cargo-web}"); fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Debian 12 has neither golangci-lint nor pueue.
install_tools() {
  have golangci-lint && have pueued && return 0
  if have micromamba; then
    micromamba create -y -q -p "$tools/conda" -c conda-forge golangci-lint just pueue >/dev/null
    for program in golangci-lint just pueue pueued; do ln -sf "../conda/bin/$program" "$tools/bin/$program"; done
    return 0
  fi
  have golangci-lint || GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$golangci"
  have pueued || cargo install --quiet --locked --root "$tools" --version '^4' pueue ||
    echo "pueue could not be built, so its tests are skipped; micromamba or a newer Rust would install it" >&2
}

# Debian 12 has Taskwarrior 2.6, and the tests run on 3.x too.
install_task3() {
  [[ -x $tools/task3/task ]] || taskw/warrior/testdata/unpack-task3.sh "$tools/task3"
}

# The newest git stays off PATH, so that the other tests run on Debian's.
install_git_tools() {
  have newest-git && have lefthook && return 0
  have micromamba || { echo "without micromamba, the tests on the newest git and with lefthook are skipped" >&2 && return 0; }
  micromamba create -y -q -p "$tools/git" -c conda-forge git lefthook >/dev/null
  ln -sf ../git/bin/git "$tools/bin/newest-git"
  ln -sf ../git/bin/lefthook "$tools/bin/lefthook"
}

install_gitea() {
  [[ -x $tools/gitea/bin/gitea ]] && return 0
  have micromamba || { echo "without micromamba, the tests against Gitea are skipped" >&2 && return 0; }
  micromamba create -y -q -p "$tools/gitea" -c conda-forge gitea=1.25.5 >/dev/null
}

# Installing the package would start a server for the whole machine, so it is only unpacked.
install_sshd() {
  [[ -x $tools/sshd/usr/sbin/sshd ]] && return 0
  mkdir -p "$tools/sshd"
  (cd "$tools/sshd" && apt-get -qq download openssh-server libwrap0 2>/dev/null && for deb in ./*.deb; do dpkg -x "$deb" . && rm "$deb"; done) ||
    echo "openssh-server could not be fetched, so the tests over SSH are skipped" >&2
}

# The tests only ever run these copies of the agents, never one that the machine has.
install_agents() {
  (($(node -p 'parseInt(process.versions.node)') >= 20)) ||
    echo "Gemini CLI needs Node 20 and this is $(node --version), so its tests are skipped" >&2
  have pnpm || npm install --global --prefix "$tools" --no-audit --no-fund --loglevel=error pnpm@10.34.10
  cmp -s e2e/agents/package.json "$tools/agents/installed.json" && return 0
  mkdir -p "$tools/agents"
  cp e2e/agents/package.json "$tools/agents/"
  (cd "$tools/agents" && npm install --no-audit --no-fund --no-package-lock --loglevel=error)
  cp e2e/agents/package.json "$tools/agents/installed.json"
}

# install takes more PROGRAM:PACKAGE pairs. What is not Debian's comes while the code compiles.
install() {
  step install
  install_debian "$@"
  install_agents &
  local agents=$!
  install_task3 &
  local task3=$!
  { install_tools; install_git_tools; install_gitea; install_sshd; } &
  local others=$!
  GOGC=400 go build -race ./...
  GOGC=400 go build ./...
  wait "$agents"
  wait "$task3"
  wait "$others"
}

lint() {
  step gofmt
  local unformatted
  unformatted=$(gofmt -l .)
  [[ -z $unformatted ]] || { echo "not formatted: $unformatted"; return 1; }
  # With -race, these share their compiled packages with the tests.
  step "go vet"
  GOGC=400 go vet -race ./...
  step golangci-lint
  # Its cached findings name files by their full paths, so each checkout has its own cache.
  GOLANGCI_LINT_CACHE=$tools/lint$PWD GOGC=400 GOFLAGS="${GOFLAGS:-} -race" golangci-lint run ./...
}

# run_tests is go test with the race detector. It prints each package's result as it comes, then what has failed.
# It uses no cached result, since go cannot see a change of privileges, or of the programs that the tests start.
run_tests() {
  local status=0
  GORACE=atexit_sleep_ms=0 go test -count=1 -race -vet=off -json "$@" | tee "$results/last" |
    jq -j --unbuffered 'select(.Test == null) | .Output // empty | select(test("^(PASS\n|[?] )") | not)' || status=$?
  jq -js -f e2e/failures.jq "$results/last"
  cat "$results/last" >>"$results/all"
  return "$status"
}

case ${1:-all} in
install) install bpftrace:bpftrace perf:linux-perf ;;
agents) install_agents ;;
lint)
  install
  lint
  ;;
all)
  install
  lint
  step tests
  results=$(mktemp -d)
  trap 'rm -rf "$results"' EXIT
  # Scenarios mostly wait for the programs that they start, so more run than there are cores.
  run_tests -p $(($(nproc) + 1)) -parallel $(($(nproc) + 1)) -timeout 20m ./...
  if have newest-git; then
    step "the repository's tests on $(newest-git --version)"
    PATH=$tools/git/bin:$PATH run_tests ./loop/internal/repo
    PATH=$tools/git/bin:$PATH run_tests -run Hook ./loop/internal/repo/workspace
  fi
  step "these were skipped"
  jq -rs -f e2e/skips.jq "$results/all"
  step "$(jq -rs 'map(select(.Test).Action) | "\(map(select(. == "pass")) | length) tests passed, and \(map(select(. == "skip")) | length) were skipped"' "$results/all")"
  ;;
*) echo "usage: e2e/run.sh [install|agents|lint]" >&2 && exit 2 ;;
esac
