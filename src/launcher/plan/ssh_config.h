/* ssh's settings, which would not work inside as they are. */
#pragma once

#include "launcher/plan/build.h"

/* Appends the files that the text's Include lines name, in order. A relative one lies in dir. */
void ssh_config_includes(const struct policy *policy, const char *text, const char *dir,
			 struct strv *paths);
/* Appends the user's settings at path as the command gets them, and serves what they include. */
void ssh_config_of_user(struct plan *plan, const char *path, struct buf *out);
