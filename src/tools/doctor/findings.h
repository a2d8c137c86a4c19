/* What "cordon doctor" reports: for each feature whether it works, what is lost, and the fix. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "launcher/host/machine.h"
#include "launcher/host/trials.h"

enum finding_status {
	FINDING_OK,
	FINDING_LIMITED, /* a weaker mechanism is used instead */
	FINDING_MISSING,
	FINDING_UNTRIED,
};

struct finding {
	const char *name;
	enum finding_status state;
	bool required; /* no sandbox starts without it */
	char *detail;
	const char *loses; /* NULL when all is well */
	struct strv remedy;
};

struct findings VEC(struct finding);

/* Appends a finding for each trial, and for what follows from them. state_dir may be NULL. */
void findings_add_trials(struct findings *findings, const struct machine *machine,
			 const struct trials *trials, const char *state_dir);
void findings_add_limits(struct findings *findings, bool has_cgroup);
/* The outcome of a real launch: its status as a shell sees it, and what it printed. */
void findings_add_launch(struct findings *findings, int status, const char *output);
/* Appends a finding for each agent whose hook is installed for that folder, or one for none. */
void findings_add_agents(struct findings *findings, const char *dir);
/* Whether all that is required works. */
bool findings_healthy(const struct findings *findings);
void findings_free(struct findings *findings);

void findings_as_text(const struct findings *findings, const struct machine *machine,
		      struct buf *out);
void findings_as_json(const struct findings *findings, const struct machine *machine,
		      struct buf *out);
