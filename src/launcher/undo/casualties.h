/* The files that a command deleted or overwrote, and how many of them git could not bring back. */
#pragma once

#include "launcher/plan/plan.h"
#include "spec/undo.h"

enum {
	MANY_CASUALTIES = 10
};

struct undo_casualty {
	struct undo_record record; /* owns its path */
	bool is_replaced;
};

struct undo_casualties VEC(struct undo_casualty);

/* Takes an UNDO_BEFORE whose file has changed. Only so many are kept. */
void undo_casualties_add(struct undo_casualties *casualties, const struct undo_record *record,
			 bool is_replaced);
/* Whether git lacks at least MANY_CASUALTIES of those that the run in that folder has saved. */
bool undo_casualties_are_many(struct undo_casualties *casualties, const struct plan *plan,
			      const char *run_dir);
void undo_casualties_free(struct undo_casualties *casualties);
