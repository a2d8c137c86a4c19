/* Parses what follows the "=" of a profile's line: quotes, commas and a trailing comment. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

enum {
	SYNTAX_LIST = 1,    /* commas separate the items */
	SYNTAX_COMMENT = 2, /* ";" or "#" starts a comment */
};

struct value_items {
	struct buf text; /* each item without its quotes, followed by a NUL */
	size_t len;
	const char *comment; /* in the raw value, trimmed; comment_len is 0 without one */
	size_t comment_len;
	bool comment_touches; /* no blank comes before its sign, as in "a; b" */
};

/* Empty items are dropped. items may be used again; free items->text. */
int syntax_split(const char *raw, unsigned int flags, struct value_items *items, struct error *err);
