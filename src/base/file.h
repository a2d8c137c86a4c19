/* Files and folders. Each function returns 0, a descriptor or -errno, and prints nothing. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/buf.h"

int fd_write_all(int fd, const void *data, size_t len);
/* Appends all that fd yields; -EFBIG past max_len bytes. */
int fd_read_all(int fd, size_t max_len, struct buf *out);

/* openat2(), close-on-exec; resolve takes the RESOLVE_* flags of linux/openat2.h. */
int file_open(int dir_fd, const char *path, int flags, mode_t mode, uint64_t resolve);
/* Appends a regular file. Anything else is -EISDIR or -EINVAL, so that a FIFO never blocks. */
int file_read(int dir_fd, const char *path, size_t max_len, struct buf *out);
/* Writes text to a file that exists, such as a setting under /proc. */
int file_write(int dir_fd, const char *path, const char *text);
/* Replaces or creates a file in one step, through a temporary one beside it. Does not sync. */
int file_replace(const char *path, const void *data, size_t len, mode_t mode);
/* The text of a symbolic link, to free; NULL with errno set on failure. */
char *file_read_link(int dir_fd, const char *path);

/*
 * Returns 0 if no descriptor or mapping can write the file, which is open for reading; -EAGAIN if
 * one can; or another -errno if the file system cannot tell.
 */
int file_check_no_writer(int fd);

/* Makes a folder and its missing parents. */
int dir_make_all(int dir_fd, const char *path, mode_t mode);

struct statx;
/* Whether a file was written since that time, and is exactly as long as RLIMIT_FSIZE allows. */
bool file_was_cut(const struct statx *st, uint64_t limit, const struct timespec *since);
