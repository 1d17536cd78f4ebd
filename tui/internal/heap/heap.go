// Package heap keeps the program's memory small.
//
// It gives the C library one arena. Each thread would otherwise get its own, and
// keep there the megabyte that zstd last used on it.
package heap

/*
#include <malloc.h>

// Go starts threads before any of its own code runs.
__attribute__((constructor)) static void use_one_arena(void) {
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
}
*/
import "C"

import "runtime/debug"

// KeepSmall suits a supervisor, which has CPU to spare and stays for days.
func KeepSmall() { debug.SetGCPercent(50) }
