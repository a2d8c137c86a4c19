/* "cordon undo --list": each run's time, command and changes, the newest first. */
#pragma once

#include "tools/undo/runs.h"

/* With only_chosen, the text names every path and not just the first few. */
void listing_write(const struct places *places, const struct stored_runs *runs, bool only_chosen,
		   bool as_json, struct buf *out);
