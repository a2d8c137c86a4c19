/*
 * The remedies in the audit log, for "cordon allow --last". A hostile command chose the paths and
 * hosts in them, and may have made an attempt only to have its remedy offered.
 */
#pragma once

#include "launcher/cli/load.h"

/* Appends each remedy of the last command once. session may be NULL, for any. */
int remedies_of_last_command(const struct loaded *loaded, const char *session,
			     struct strv *remedies, struct error *err);
/* Whether a rule names one host, path or variable, and is no pattern for several. */
bool remedy_is_literal(const struct rule *rule);
/*
 * Why a person must look at this rule before it is added, such as "it lifts a mask"; or NULL. The
 * policy is that of a plan without the rule.
 */
const char *remedy_hazard(const struct policy *policy, const struct rule *rule);
