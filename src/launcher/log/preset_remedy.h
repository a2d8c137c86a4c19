/* A tool that is denied its first host will need the others too, and a preset opens them all. */
#pragma once

#include "spec/event.h"
#include "spec/policy.h"

/*
 * "[sandbox] include = NAME" for the preset that covers a denied host, socket or device, to free;
 * or NULL. To learn npm's registry takes a run of npm, so that is done only if self is this binary.
 */
char *preset_remedy(const struct policy *policy, const struct event *denial, const char *self);
