// The workload makes each syscall directly, so that no library picks another
// form of it. It is linked statically, and so does no I/O of its own.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// A scenario starts in a folder that holds "old" (10 bytes), "out" (empty),
// "dir/inner", the folder "empty" and "link", a symlink to "old". Three of them
// are open already.
enum { OLD = 3, DIR, OUT, CLOSED = 99 };

// SCENARIO's second argument is the whole expected trace, in any order and with
// "; " between the lines. The test's describe function gives their form.
#define SCENARIO(name, trace)                                                      \
	static void name(void);                                                    \
	__attribute__((constructor)) static void add_##name(void) { add(#name, trace, name); } \
	static void name(void)

// A TOOL is run by a test of its own, with the arguments in words.
#define TOOL(name) SCENARIO(name, NULL)

#define CALL(call, ...) MUST(syscall(SYS_##call __VA_OPT__(, ) __VA_ARGS__))
#define FAIL(error, call, ...) expect(__FILE__, __LINE__, error, syscall(SYS_##call, __VA_ARGS__))
#define MUST(result) expect(__FILE__, __LINE__, 0, (long)(result))
#define OPEN(path, flags) CALL(openat, AT_FDCWD, path, flags, 0644)

// IN_CHILD runs the block that follows in a forked process, and waits for it.
#define IN_CHILD for (pid_t child = MUST(fork()); child == 0 || (await(child), 0); _exit(0))

void add(const char *name, const char *trace, void (*run)(void));
long expect(const char *file, int line, int error, long result);
void await(pid_t child);
// become executes the workload again, to run another scenario or tool.
void become(const char *name);

extern char buffer[1 << 16], **words, *self;
