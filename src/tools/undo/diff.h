/* "cordon undo --diff": the patch from the files as they are to what the undo would leave. */
#pragma once

#include "tools/undo/verdicts.h"

/* Writes to standard output, and says what the patch leaves out. */
int undo_diff_write(const struct undo_task *task, const char *project, struct error *err);
