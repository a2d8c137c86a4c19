/* Compares a history with the disk: what an undo must do with each entry, and what forbids it. */
#pragma once

#include "tools/undo/history.h"

struct undo_task {
	const struct policy *policy;
	const struct stored_runs *runs;
	struct undo_history history;
	const char *only; /* a real path, or NULL */
	int root_fd;	  /* of "/" */
};

/* Fills in the entries' verdicts. Fails if a command that is still running changes one of them. */
int verdicts_find(struct undo_task *task, struct error *err);
static inline bool entry_changes(const struct undo_entry *entry)
{
	return entry->moves || entry->is_removed || entry->is_restored;
}
