/*
 * The guard knows only the name that was refused. Here the host's files and the command's text turn
 * that into the rule with which the same command passes.
 */
#pragma once

#include "launcher/log/notes.h"

struct path_remedy {
	char *rule;	  /* to free; NULL if none helps */
	const char *help; /* what helps instead, or NULL */
};

/* Whether the user could not write there outside the sandbox either, so cordon denied nothing. */
bool path_is_closed_anyway(const struct policy *policy, const struct event *denial);
/* The closed file that the denied name was meant to replace, to free; or NULL. */
char *path_behind_draft(const struct policy *policy, const char *command, const struct notes *notes,
			const struct event *denial);
/* For a denied write. command may be NULL; notes has the denials so far. */
struct path_remedy path_remedy_of(const struct policy *policy, const char *command,
				  const struct notes *notes, const struct event *denial);
