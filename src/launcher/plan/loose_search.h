/* Finds a path that a pattern would name if names were compared as a person reads them. */
#pragma once

#include "launcher/plan/plan.h"

struct loose_search {
	const struct plan *plan;
	enum key key;  /* a path that a rule of this key denies already is not a find */
	bool slips;    /* a name may be one letter off */
	bool descends; /* "**" enters subfolders */
	size_t budget; /* the entries that may still be read; it runs down across searches */
};

/*
 * Returns the first such path, to free, or NULL. Only folders that a command could list are read,
 * and no symlink is followed, so that a hostile profile learns no name from the result.
 */
char *loose_find(struct loose_search *search, const struct pattern *pattern);
