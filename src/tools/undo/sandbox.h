/* Starts the restorer in a sandbox, and talks to it. */
#pragma once

#include "launcher/cli/load.h"
#include "launcher/undo/saver.h"
#include "tools/undo/runs.h"

struct undo_sandbox {
	pid_t pid;
	int fd;
};

/*
 * The sandbox has the policy of any command, and may also write the folders that the chosen runs
 * could. "command" is what the log shows.
 */
int undo_sandbox_start(const struct options *options, const struct loaded *loaded,
		       const struct stored_runs *runs, const struct undo_order *order,
		       const char *command, struct undo_sandbox *sandbox, struct error *err);
/* Returns the step's result; -EPIPE once the sandbox has gone. content_fd may be -1. */
int undo_sandbox_ask(const struct undo_sandbox *sandbox, const struct undo_record *step,
		     int content_fd);
/* Returns cordon's exit status for it. */
int undo_sandbox_finish(struct undo_sandbox *sandbox);
