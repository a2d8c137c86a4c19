/*
 * Claude Code sends the user's own hooks and MCP servers through its shell prefix too. They run
 * outside, so a command is taken for one only on the word of a file that no sandbox can write.
 */
#pragma once

#include "launcher/profile/agent.h"

/* folder is the one in which the agent was started. */
bool command_is_users_own(const struct agent *agent, const char *folder, const char *command);
