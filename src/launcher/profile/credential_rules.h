/* Checks what a [credential NAME] section says. */
#pragma once

#include "launcher/profile/expand.h"
#include "spec/policy.h"

int credential_name_check(const char *name, struct error *err);
/* For every key but hosts. The message says what is wrong with the value. */
int credential_rule_parse(struct rule *rule, const struct expansion *how, struct arena **arena,
			  struct error *err);
/* After the last layer: refuses a section that could not work. */
int credential_rules_check(const struct policy *policy, struct error *err);
