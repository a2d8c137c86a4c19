/*
 * The program that a "command" rule names. It runs unconfined, so no sandbox may have a say in it.
 */
#pragma once

#include <sys/types.h>

#include "spec/policy.h"

/*
 * Returns its pid, or -errno. It leads a session of its own, since the command can read and draw on
 * our terminal. input_fd is as in struct spawn.
 */
pid_t trusted_command_start(const struct policy *policy, const struct rule *rule, int input_fd,
			    int output_fd, struct error *err);
