/* Gives a denial the remedy that works, from what only the launcher can look up on the host. */
#pragma once

#include "launcher/log/notes.h"

struct reworded {
	struct event event; /* borrows from the original, and from the strings below */
	bool is_void;	    /* the access would fail outside too, so it gets no record or note */
	char *reason;
	char *remedy;
};

/* Any other event than a denial stays as it is. command may be NULL. */
struct reworded reword(const struct policy *policy, const char *command, const struct notes *notes,
		       const struct event *event);
void reworded_free(struct reworded *reworded);
#define auto_reworded __attribute__((cleanup(reworded_free)))
