/* The path of a request, as [requests] judges it. These functions are pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define HTTP_METHOD_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_"

/* Servers differ in how they read a path, so a rule is tried on each of these readings. */
enum path_reading {
	READING_LITERAL, /* %2F is part of a name */
	READING_DECODED, /* each escape is decoded once, so %2F parts two names */
	/* Escapes are decoded until none is left, "\" parts names, and ";", "?" and "#" end one. */
	READING_LOOSE,
	READING_COUNT,
};

/*
 * The one spelling of a path without a query that is judged and forwarded: no ".", ".." or doubled
 * slash, and no needless escape. To free. NULL if the path is malformed, or if a reading of the
 * result would still have a ".." or a NUL.
 */
char *request_path_normalize(const char *path, size_t len);
/* For a normalized path; to free. */
char *request_path_read(const char *path, enum path_reading reading);
/* "*" is any part of one segment, and "**" any number of segments. Empty segments do not count. */
bool segments_match(const char *pattern, const char *path, bool ignore_case);
