/*
 * The supervisor's part for single files and their drafts; see spec/single_file.h.
 *
 * A draft is a file without a name in the state folder. A dangling symlink on the host gives it a
 * mount point, and makes a lock file hold against programs outside. Its content reaches the host
 * only by a rename onto a single file, so a command cannot plant a file beside that one.
 */
#pragma once

#include "launcher/caches/host_view.h"
#include "spec/spec.h"

struct open_draft {
	char *path;
	int fd;
	int record_fd; /* see draft_placeholder.h */
};

struct single_files {
	const struct spec *spec;
	struct host_view *host_view;
	/* Takes away the mounts of one view in the sandbox, and makes those of the other. */
	int (*remount)(void *context, struct pending_view *gone, struct pending_view *added);
	void *context;
	struct VEC(struct open_draft) drafts;
};

/* Whether the request is for single_files_edit(). The guard's word is not taken for that. */
bool single_files_take(const struct single_files *files, const struct pending_request *request);
/* Returns 0, the descriptor for PENDING_OPEN, or the call's error. */
int single_files_edit(struct single_files *files, const struct pending_request *request);
/* Call when no process is left. Removes the drafts, and appends their paths to "left". */
void single_files_discard(struct single_files *files, struct strv *left);
