// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The tracer's kernel side. docs/tracing.md says how it works.
#include "calls.h"
#include "tree.h"

char license[] SEC("license") = "Dual MIT/GPL";

// Lets a test tell whether an object was made from the present source.
char source_hash[] SEC("source_hash") = SOURCE_HASH;
