/* The host's side of a project's records (spec/git/records.h): STATE/git/HASH. */
#pragma once

#include "base/error.h"
#include "spec/git/records.h"

/* To free. */
char *records_file_path(const struct spec *spec);
/*
 * Opens the file for appending and reads it, or creates it. Returns 0 with *fd set to -1, and the
 * cause in err, if there is no file and none can be made. A file that exists but cannot be used is
 * an error: it may hold records that the guard must know.
 */
int records_file_open(const struct spec *spec, int *fd, struct git_records *records,
		      struct error *err);
/* The readable part of the targets that a guard of this project would know. Changes nothing. */
void records_file_peek(const struct spec *spec, struct git_records *records);
/* Adds the targets of every project of the user's. Appends a warning for each unreadable file. */
void records_file_read_all(const struct spec *spec, struct git_records *records,
			   struct strv *warnings);
