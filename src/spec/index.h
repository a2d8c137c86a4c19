/*
 * An index of rules and facts by the path at which they start. A decision looks up each leading
 * part of its path, so its cost does not grow with the number of rules elsewhere.
 */
#pragma once

#include "spec/facts.h"

/* A rule or a fact, in the list of those that start at one path. */
struct index_entry {
	const struct index_entry *next;
	const struct rule *rule; /* for a fact, its origin or NULL */
	bool is_fact;
	enum fact fact;
};

void rules_add(struct rules *rules, struct rule *rule);
/* Copies a rule into the policy's arena, without putting it in force. */
NEVER_NULL struct rule *policy_new_rule(struct policy *policy, const struct rule *model);
/* The same for a copy that starts at another path. */
NEVER_NULL struct rule *policy_derive_rule(struct policy *policy, const struct rule *rule,
					   const char *base);
/* Puts a rule in force. */
void policy_insert_rule(struct policy *policy, struct rule *rule);
/* A policy with the same rules, which it borrows, and without facts. */
NEVER_NULL struct policy *policy_copy(const struct policy *policy);
void index_free(struct path_index *index);

/* Visits /, /a, /a/b for the path /a/b. Set the first two fields, and call index_next(). */
struct index_cursor {
	const struct path_index *index;
	const char *path;
	size_t len;			   /* of the leading part that has been reached */
	uint64_t hash;			   /* of that part */
	const struct index_entry *entries; /* that start there */
};

/* Steps to the next leading part that has entries. Returns false at the end of the path. */
bool index_next(struct index_cursor *cursor);
