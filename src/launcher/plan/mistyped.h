/* Warns of a deny that protects nothing as it is typed, but would if it were read another way. */
#pragma once

#include "launcher/plan/plan.h"
#include "launcher/scan/walk.h"

/* The walk's findings tell which globs match something. */
void plan_warn_mistyped(struct plan *plan, const struct walk_result *walk);
