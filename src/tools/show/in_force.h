/* The policy that "why" and "show" speak of. */
#pragma once

#include "launcher/cli/load.h"

/*
 * Whether the question is about the sandbox in which this process runs. With a profile or a setting
 * among the options, it is about a launch that has them.
 */
bool in_force_is_own_sandbox(const struct options *options);
/*
 * As cli_load_policy() or cli_load_plan(). But inside a sandbox, consent, grants and the options of
 * its launch are out of sight, so there it reads the spec that init serves.
 */
int in_force_load(const struct options *options, bool with_plan, struct loaded *loaded,
		  struct error *err);
