// Opening, moving data, closing and duplicating.
#include "workload.h"
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/uio.h>

SCENARIO(openat_reads, "openat ./old") { OPEN("old", O_RDONLY); }
SCENARIO(openat_creates, "openat ./new writes") { OPEN("new", O_WRONLY | O_CREAT); }
SCENARIO(openat_truncates, "openat ./old writes") { OPEN("old", O_RDONLY | O_TRUNC); }
SCENARIO(openat_below_dirfd, "openat ./dir/inner") { CALL(openat, DIR, "inner", O_RDONLY); }
SCENARIO(openat_past_symlink, "openat ./old") { OPEN("link", O_RDONLY); }
SCENARIO(openat_symlink_itself, "openat ./link") { OPEN("link", O_PATH | O_NOFOLLOW); }
SCENARIO(openat_missing, "openat ./dir/gone ENOENT") { FAIL(ENOENT, openat, DIR, "gone", O_RDONLY); }
SCENARIO(openat_exclusive, "openat ./old EEXIST writes") { FAIL(EEXIST, openat, AT_FDCWD, "old", O_CREAT | O_EXCL, 0644); }
SCENARIO(openat_folder_for_writing, "openat ./dir EISDIR writes") { FAIL(EISDIR, openat, AT_FDCWD, "dir", O_WRONLY); }
SCENARIO(openat_bad_dirfd, "openat <label (bad descriptor)/x> EBADF") { FAIL(EBADF, openat, CLOSED, "x", O_RDONLY); }
SCENARIO(openat_bad_address, "openat <label (bad address)> EFAULT") { FAIL(EFAULT, openat, AT_FDCWD, 8L, O_RDONLY); }
SCENARIO(openat2_reads, "openat2 ./dir/inner") { CALL(openat2, DIR, "inner", &(struct open_how){0}, sizeof(struct open_how)); }
SCENARIO(openat2_writes, "openat2 ./old writes") { CALL(openat2, AT_FDCWD, "old", &(struct open_how){.flags = O_RDWR}, sizeof(struct open_how)); }
SCENARIO(openat2_short_struct, "openat2 ./old EINVAL") { FAIL(EINVAL, openat2, AT_FDCWD, "old", buffer, 1); }

SCENARIO(open_by_handle, "open_by_handle_at ./dir/inner")
{
	struct file_handle *handle = (void *)buffer;
	int mount;
	handle->handle_bytes = MAX_HANDLE_SZ;
	MUST(name_to_handle_at(DIR, "inner", handle, &mount, 0));
	CALL(open_by_handle_at, DIR, handle, O_RDONLY);
}

#ifdef SYS_open
SCENARIO(open_reads, "open ./old") { CALL(open, "old", O_RDONLY); }
SCENARIO(open_missing, "open ./gone ENOENT writes") { FAIL(ENOENT, open, "gone", O_RDWR); }
SCENARIO(creat_makes, "creat ./new writes") { CALL(creat, "new", 0644); }
SCENARIO(creat_missing_folder, "creat ./gone/new ENOENT writes") { FAIL(ENOENT, creat, "gone/new", 0644); }
SCENARIO(dup2_replaces, "dup2 ./old; read ./old 4B") { CALL(dup2, OLD, OUT); CALL(read, OUT, buffer, 4); }
SCENARIO(dup2_bad, "dup2 <label (bad descriptor)> EBADF") { FAIL(EBADF, dup2, CLOSED, OUT); }
#endif

static struct iovec pieces[] = {{buffer, 2}, {buffer, 3}};

SCENARIO(read_to_the_end, "read ./old 10B x3") { while (CALL(read, OLD, buffer, 6)); }
SCENARIO(read_bad, "read <label (bad descriptor)> EBADF") { FAIL(EBADF, read, CLOSED, buffer, 1); }
SCENARIO(read_negative_fd, "read <label (bad descriptor)> EBADF") { FAIL(EBADF, read, -1, buffer, 1); }
SCENARIO(read_folder, "read ./dir EISDIR") { FAIL(EISDIR, read, DIR, buffer, 1); }
SCENARIO(write_adds_up, "write ./out writes 3000B x1000") { for (int i = 0; i < 1000; i++) CALL(write, OUT, buffer, 3); }
SCENARIO(write_read_only, "write ./dir EBADF writes") { FAIL(EBADF, write, DIR, buffer, 1); }
SCENARIO(pread_reads, "pread64 ./old 3B") { CALL(pread64, OLD, buffer, 9, 7L); }
SCENARIO(pread_errors_apart, "pread64 ./old 1B; pread64 ./old EINVAL") { CALL(pread64, OLD, buffer, 1, 0L); FAIL(EINVAL, pread64, OLD, buffer, 1, -1L); }
SCENARIO(pwrite_writes, "pwrite64 ./out writes 4B") { CALL(pwrite64, OUT, buffer, 4, 100L); }
SCENARIO(readv_reads, "readv ./old 5B") { CALL(readv, OLD, pieces, 2); }
SCENARIO(writev_writes, "writev ./out writes 5B") { CALL(writev, OUT, pieces, 2); }
SCENARIO(writev_too_many, "writev ./out EINVAL writes") { FAIL(EINVAL, writev, OUT, pieces, 5000); }
SCENARIO(preadv_reads, "preadv ./old 2B") { CALL(preadv, OLD, pieces, 2, 8L, 0L); }
SCENARIO(pwritev_writes, "pwritev ./out writes 5B") { CALL(pwritev, OUT, pieces, 2, 8L, 0L); }
SCENARIO(preadv2_reads, "preadv2 ./old 5B") { CALL(preadv2, OLD, pieces, 2, 0L, 0L, 0L); }
SCENARIO(pwritev2_writes, "pwritev2 ./out writes 5B") { CALL(pwritev2, OUT, pieces, 2, 0L, 0L, 0L); }
SCENARIO(lseek_moves_no_bytes, "lseek ./old") { CALL(lseek, OLD, 5L, SEEK_SET); }
SCENARIO(sendfile_copies, "sendfile ./out writes 10B") { CALL(sendfile, OUT, OLD, NULL, 99); }
SCENARIO(copy_file_range_copies, "copy_file_range ./out writes 10B") { CALL(copy_file_range, OLD, NULL, OUT, NULL, 99, 0L); }
SCENARIO(splice_needs_a_pipe, "splice ./out EINVAL writes") { FAIL(EINVAL, splice, OLD, NULL, OUT, NULL, 9, 0L); }

SCENARIO(splice_copies, "splice <pipe (pipe)> writes 10B; splice ./out writes 10B")
{
	int ends[2];
	MUST(pipe(ends));
	CALL(splice, OLD, NULL, ends[1], NULL, 99, 0L);
	CALL(splice, ends[0], NULL, OUT, NULL, 99, 0L);
}

SCENARIO(mmap_private, "mmap ./old") { CALL(mmap, NULL, 10, PROT_READ | PROT_WRITE, MAP_PRIVATE, OLD, 0L); }
SCENARIO(mmap_shared, "mmap ./old writes") { CALL(mmap, NULL, 10, PROT_WRITE, MAP_SHARED, OLD, 0L); }
SCENARIO(mmap_of_memory, "") { CALL(mmap, NULL, 10, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L); }
SCENARIO(mmap_bad, "mmap <label (bad descriptor)> EBADF") { FAIL(EBADF, mmap, NULL, 10, PROT_READ, MAP_PRIVATE, CLOSED, 0L); }

SCENARIO(close_twice, "close ./old; close <label (bad descriptor)> EBADF") { CALL(close, OLD); FAIL(EBADF, close, OLD); }
SCENARIO(close_range_names_all, "close_range ./old; close_range ./dir; close_range ./out") { CALL(close_range, OLD, OUT, 0); }
SCENARIO(close_range_to_the_end, "dup3 ./old; close_range ./old") { CALL(close_range, CALL(dup3, OLD, 900, 0) - 99, ~0U, 0); }
SCENARIO(close_range_part, "close_range ./dir; fsync ./out") { CALL(close_range, DIR, DIR, 0); CALL(fsync, OUT); }
SCENARIO(close_range_only_marks, "close_range <label (no file)>") { CALL(close_range, OLD, OUT, CLOSE_RANGE_CLOEXEC); }
SCENARIO(close_range_backwards, "close_range <label (no file)> EINVAL") { FAIL(EINVAL, close_range, OUT, OLD, 0); }
SCENARIO(dup_shares, "dup ./old; read ./old 2B") { CALL(read, CALL(dup, OLD), buffer, 2); }
SCENARIO(dup3_high_number, "dup3 ./old; read ./old 2B") { CALL(read, CALL(dup3, OLD, 900, 0), buffer, 2); }
SCENARIO(dup3_onto_itself, "dup3 ./old EINVAL") { FAIL(EINVAL, dup3, OLD, OLD, 0); }
SCENARIO(fcntl_duplicates, "fcntl ./out; write ./out writes 1B") { CALL(write, CALL(fcntl, OUT, F_DUPFD, 40), buffer, 1); }
SCENARIO(fcntl_unknown, "fcntl ./old EINVAL") { FAIL(EINVAL, fcntl, OLD, 9999); }
SCENARIO(flock_locks, "flock ./old") { CALL(flock, OLD, LOCK_EX); }

SCENARIO(descriptor_reused, "read ./old 1B; close ./old; openat ./dir/inner; read ./dir/inner 2B")
{
	CALL(read, OLD, buffer, 1);
	CALL(close, OLD);
	OPEN("dir/inner", O_RDONLY);
	CALL(read, OLD, buffer, 2);
}

SCENARIO(fsync_syncs, "fsync ./out") { CALL(fsync, OUT); }
SCENARIO(fsync_bad, "fsync <label (bad descriptor)> EBADF") { FAIL(EBADF, fsync, CLOSED); }
SCENARIO(fdatasync_syncs, "fdatasync ./out") { CALL(fdatasync, OUT); }
SCENARIO(sync_syncs, "sync <label (no file)>") { CALL(sync); }
SCENARIO(syncfs_syncs, "syncfs ./dir") { CALL(syncfs, DIR); }
SCENARIO(sync_file_range_syncs, "sync_file_range ./old") { CALL(sync_file_range, OLD, 0L, 0L, 0); }
SCENARIO(sync_file_range_bad_flag, "sync_file_range ./old EINVAL") { FAIL(EINVAL, sync_file_range, OLD, 0L, 0L, 99); }
SCENARIO(truncate_cuts, "truncate ./old writes") { CALL(truncate, "old", 1L); }
SCENARIO(truncate_missing, "truncate ./gone ENOENT writes") { FAIL(ENOENT, truncate, "gone", 1L); }
SCENARIO(ftruncate_cuts, "ftruncate ./old writes") { CALL(ftruncate, OLD, 1L); }
SCENARIO(ftruncate_negative, "ftruncate ./old EINVAL writes") { FAIL(EINVAL, ftruncate, OLD, -1L); }
SCENARIO(fallocate_grows, "fallocate ./out writes") { CALL(fallocate, OUT, 0, 0L, 4096L); }

SCENARIO(io_uring_calls, "io_uring_setup <label [io_uring]>; io_uring_register <label [io_uring]>; io_uring_enter <label [io_uring]>")
{
	int ring = CALL(io_uring_setup, 4, &(struct io_uring_params){0});
	CALL(io_uring_register, ring, IORING_REGISTER_PROBE, buffer, 8);
	CALL(io_uring_enter, ring, 0, 0, 0, NULL, 0L);
}

SCENARIO(io_uring_without_entries, "io_uring_setup <label (no file)> EINVAL") { FAIL(EINVAL, io_uring_setup, 0, buffer); }
