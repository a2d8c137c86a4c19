/*
 * Files in a tree that a hostile command has written, or is writing. Paths are relative to top_fd,
 * no symlink is followed, and only regular files are read. Errors are -errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/buf.h"

int beneath_open(int top_fd, const char *path, int flags);
int beneath_open_file(int top_fd, const char *path);
/* The folder around path, for the *at() calls. */
int beneath_open_parent(int top_fd, const char *path);
/* The same, but makes the folders that are missing. */
int beneath_make_parents(int top_fd, const char *path);
/* A missing path, an overlay's whiteout and a path behind a symlink all give an st_mode of 0. */
int beneath_stat(int top_fd, const char *path, struct stat *st);
/* The same for a name in a folder. dir_fd may be the error of opening the folder. */
int beneath_stat_entry(int dir_fd, const char *name, struct stat *st);
/* Whether an error of these functions means that nothing is there. */
bool beneath_is_absent(int error);
/* Appends a file's content or a symlink's target. */
int beneath_read(int top_fd, const char *path, mode_t mode, size_t max_len, struct buf *out);
