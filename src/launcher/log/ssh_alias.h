/* ssh's settings are masked, so inside it looks up an alias as if that were the host's name. */
#pragma once

#include "spec/policy.h"

/* Finds the host and port for which the user's ssh settings have this name as an alias. */
bool ssh_alias_find(const struct policy *policy, const char *name, struct host *host);
