/*
 * cordon as Claude Code's shell prefix. The agent hands it each command as its only argument, after
 * its own permission rules have judged the model's text.
 */
#pragma once

#include "launcher/cli/options.h"

/*
 * Whether this process was started as the prefix. Its hooks inherit the variable, and may call
 * cordon too.
 */
bool prefix_is_called(int argc, char *const *argv, const struct command *subcommands);
/* Whether the agent that runs this hook has cordon as its prefix. */
bool prefix_is_active(const struct agent *agent);
int prefix_run(int argc, char *const *argv);
