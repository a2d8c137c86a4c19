/*
 * The dangling symlink that a draft has on the host; see single_files.h. One that stayed after a
 * supervisor was killed could be a lock file, and would block the user's own programs. So each has
 * a record in the state folder, which is locked for as long as its supervisor lives.
 */
#pragma once

/* Returns the descriptor of the record, or -errno. The path must be absent. */
int draft_placeholder_make(const char *state_dir, const char *path);
/* Removes the symlink and the record, and closes the descriptor. */
void draft_placeholder_remove(const char *state_dir, const char *path, int record_fd);
/* Removes those whose supervisor has gone, whichever project they were made for. */
void draft_placeholders_sweep(const char *state_dir);
