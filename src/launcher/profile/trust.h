/*
 * A rule of a project's .cordon.ini may widen the sandbox only once the user has consented to it.
 * Consent is to one rule, wherever it stands in the profile, and holds as long as the restrictions
 * that narrowed the rule at the time are there too. trust_store.h keeps it.
 */
#pragma once

#include "launcher/profile/source.h"
#include "launcher/util/json.h"

/*
 * The caller sets "source", with its policy, environment, layer and dir, and may set a mode.
 */
struct trust {
	struct profile_source source; /* first, so that its has_consent() finds the rest */
	/* Follows every include and expands every variable, for the user to see what they bring. */
	bool reviewing;
	/* Lets every rule through that cannot print a variable's value. Nothing may then be run. */
	bool checking;
	struct rules previewed; /* the rules that only "reviewing" let through */

	json_t *previewed_consents; /* what consent to those would add to the record */
	char *shared_dir;	    /* this and "given" are set when the first rule needs consent */
	json_t *given;
	bool tried_whole;	  /* the records of version 1 have been looked for */
	struct strv restrictions; /* the sorted ids of the profile's rules, once they are needed */
};

/* Reads the .cordon.ini of source.dir. The source then asks this trust about each rule. */
int trust_read_profile(struct trust *trust, struct error *err);
/* Whether a rule that widens has the user's consent. */
bool trust_covers(struct trust *trust, const struct rule *rule);
/* For a rule whose consent is suspended, the text of a restriction that has gone; else NULL. */
const char *trust_missing_restriction(struct trust *trust, const struct rule *rule);
/* Records consent to these rules and to the previewed ones, under the profile's restrictions. */
int trust_record(struct trust *trust, const struct rules *rules, struct error *err);
void trust_free(struct trust *trust);

#define auto_trust __attribute__((cleanup(trust_free)))
