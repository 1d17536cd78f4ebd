#!/bin/sh
# Rebuilds the committed objects. Needs clang, llvm-strip and libbpf's headers.
set -eu
cd "$(dirname "$0")"
export LC_ALL=C
hash=$(cat build.sh c/* | sha256sum | cut -d' ' -f1)
for target in amd64:x86 arm64:arm64; do
	object=trace_${target%:*}.o
	"${CLANG:-clang}" -target bpfel -mcpu=v3 -O2 -g -Wall -Werror -fdebug-prefix-map="$PWD"=. \
		-D__TARGET_ARCH_"${target#*:}" -DSOURCE_HASH="\"$hash\"" -c c/trace.c -o "$object"
	"${LLVM_STRIP:-llvm-strip}" -g "$object"
done
