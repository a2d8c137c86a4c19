/* Checks the value of a rule in [requests]. proxy/decide_request.h applies it. */
#pragma once

#include "spec/policy.h"

/* Stores the rule's host. The message says what is wrong with the value. */
int request_rule_parse(const struct rule *rule, struct host *host, struct error *err);
