package bpf

import _ "embed"

//go:embed trace_arm64.o
var object []byte

var archSyscalls map[int]syscallRule
