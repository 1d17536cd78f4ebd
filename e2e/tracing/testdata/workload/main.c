// Usage: workload [NAME [WORD...]]. With no name, it lists the scenarios.
#include "workload.h"

char buffer[1 << 16] __attribute__((aligned(4096))), **words, *self;

static struct { const char *name, *trace; void (*run)(void); } all[512];
static int count;

void add(const char *name, const char *trace, void (*run)(void))
{
	all[count].name = name;
	all[count].trace = trace;
	all[count++].run = run;
}

long expect(const char *file, int line, int error, long result)
{
	int got = result == -1 ? errno : 0;
	if (got != error) {
		fprintf(stderr, "%s:%d: %s, not %s\n", file, line, strerror(got), strerror(error));
		_exit(got == ENOSYS ? 77 : 1);
	}
	return result;
}

void await(pid_t child)
{
	int status;
	MUST(waitpid(child, &status, 0));
	if (status)
		_exit(1);
}

void become(const char *name)
{
	CALL(execve, self, ((const char *[]){self, name, NULL}), NULL);
}

int main(int argc, char **argv)
{
	self = argv[0];
	for (int i = 0; i < count; i++) {
		if (argc < 2 && all[i].trace)
			printf("%s\t%s\n", all[i].name, all[i].trace);
		if (argc >= 2 && !strcmp(argv[1], all[i].name)) {
			words = argv + 2;
			all[i].run();
			return 0;
		}
	}
	return argc < 2 ? 0 : 2;
}
