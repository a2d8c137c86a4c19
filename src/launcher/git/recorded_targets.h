/* The records of targets, grouped so that a pointer file with many targets is read only once. */
#pragma once

#include "spec/git/records.h"

struct recorded_pointer {
	char *path;
	struct strv targets; /* sorted, and each only once */
};

struct recorded_pointers VEC(struct recorded_pointer);

/* With only_owned, it leaves out the records that need no second check. */
struct recorded_pointers recorded_pointers_of(const struct git_records *records, bool only_owned);
void recorded_pointers_free(struct recorded_pointers *pointers);

/* Adds each target to "kept" once, unless its pointer is gone or leads elsewhere by now. */
void recorded_targets_keep_live(const struct spec *spec, const struct git_records *records,
				struct git_records *kept);

#define auto_recorded_pointers __attribute__((cleanup(recorded_pointers_free)))
