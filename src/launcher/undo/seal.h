/* Ends a run's journal with what the run has left at each path, so that later changes show. */
#pragma once

#include "launcher/undo/casualties.h"
#include "launcher/undo/writer.h"

struct undo_outcome {
	/* False if the run left all as it was, but for folders' times and a refreshed index. */
	bool has_changes;
	struct undo_casualties casualties;
	struct strv open_files; /* those that a process still writes, if asked for */
};

void undo_seal(struct undo_writer *writer, bool wants_open_files, struct undo_outcome *outcome);
void undo_outcome_free(struct undo_outcome *outcome);

#define auto_undo_outcome __attribute__((cleanup(undo_outcome_free)))
