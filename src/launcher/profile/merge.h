/*
 * Adds a profile's rules to the policy, as far as the user's trust and managed.ini's locks allow.
 */
#pragma once

#include "launcher/profile/source.h"

struct merger {
	struct policy *policy;
	const struct rule *managed_value[KEY_COUNT]; /* what a locked single value may not exceed */
	const struct rule *lock[KEY_COUNT];	     /* the lock that holds each key, or NULL */
	uint32_t sources;			     /* merged so far */
};

/* Whether the rule would allow more than the layers before it do, or could reveal a secret. */
bool merge_widens(const struct policy *policy, const struct rule *rule);

/*
 * An untrusted source widens only by the rules that have consent; *untrusted_len counts the others.
 * A rule that a lock forbids gives a warning, or an error if it came from the command line.
 */
int merge_source(struct merger *merger, struct profile_source *source, bool trusted,
		 size_t *untrusted_len, struct error *err);
/* Call after managed.ini is merged. Its locks bind every later layer. */
void merge_lock(struct merger *merger);
/* Call after the last layer. Fills in policy->settings, and refuses rules that contradict them. */
int merge_finish(struct policy *policy, struct error *err);
