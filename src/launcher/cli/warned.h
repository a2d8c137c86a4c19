/* Remembers, for each project, the rules whose absent path a launch has already named. */
#pragma once

#include "launcher/plan/plan.h"

/*
 * Appends the line of each absence that is not yet recorded, and records it. If the record cannot
 * be read or written, the warnings come again.
 */
void warned_take_new(const struct plan *plan, struct strv *lines);
