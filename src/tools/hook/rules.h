/*
 * Claude Code checks its permission rules against the command that a hook returns. The wrapped
 * command would not match "Bash(git push *)", so the hook applies deny and ask rules to the
 * original.
 */
#pragma once

#include "tools/hook/call.h"

/* Whether a rule such as "Bash(git push *)" matches the command or one of its parts. */
bool rule_names_command(const char *rule, const char *command);

/* Reads the agent's settings files. For PERMISSION_DENY, err names the rule. */
enum permission rules_check(const struct agent *agent, const char *project, const char *command,
			    struct error *err);
