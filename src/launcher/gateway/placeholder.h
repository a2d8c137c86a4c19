/* What a command holds in place of a credential's value. */
#pragma once

#include "spec/credential.h"

/*
 * To free. It is the same for each launch with the same section, so that a session's jobs and files
 * can keep it. "known" is the caller's value of the variable, or NULL. Clients check a token's
 * prefix and length, so the result has those of that value, and depends on nothing else in it.
 */
char *placeholder_of(const struct policy *policy, const struct credential *credential,
		     const char *known);
