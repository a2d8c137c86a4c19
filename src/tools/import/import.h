/* Turns the settings of Claude Code, or of the srt sandbox, into a profile. Does no I/O. */
#pragma once

#include "base/error.h"
#include "launcher/util/json.h"
#include "spec/policy.h"

/*
 * base is where the paths start that Claude Code reads as relative to the file: "." for a
 * project's settings. Appends the profile, and a remark for each setting that it lacks or changes.
 * Of the policy, only the built-in lists and the home folder count. project is the folder in which
 * the profile must be able to launch.
 */
int import_settings(json_t *settings, const char *base, const struct policy *policy,
		    const char *project, struct buf *profile, struct strv *remarks,
		    struct error *err);
