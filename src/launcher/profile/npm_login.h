/* The preset npm-login, which makes a credential of each token in the user's .npmrc. */
#pragma once

#include "spec/policy.h"

/* Adds the credentials, if the policy has that preset. */
void npm_login_expand(struct policy *policy, char *const *environment);
/* The value of a setting in the text of an .npmrc, to free; or NULL. */
char *npm_login_value(const char *text, const char *setting);
