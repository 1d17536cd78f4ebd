version: "2"
run:
  allow-parallel-runners: true
  build-tags: [picture]
linters:
  default: none
  enable: [depguard, errcheck, errorlint, ineffassign, staticcheck, unconvert, unused]
  settings:
    depguard:
      rules:
        go-git:
          files: ["$all", "!**/loop/internal/repo/**"]
          deny: [{ pkg: github.com/go-git, desc: only loop/internal/repo talks to git }]
        ebpf:
          files: ["$all", "!${base-path}/bpf/*.go", "!${base-path}/bpf/**"]
          deny: [{ pkg: github.com/cilium/ebpf, desc: only bpf loads programs }]
        zstd:
          files: ["$all", "!**/tracer/**"]
          deny: [{ pkg: github.com/DataDog/zstd, desc: use tracer/zfile }]
        terminal:
          files: ["$all", "!**/tui/**", "!**/e2e/**"]
          deny: [{ pkg: github.com/charmbracelet, desc: only tui draws }]
  exclusions:
    presets: [std-error-handling]
