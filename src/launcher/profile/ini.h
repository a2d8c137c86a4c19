/* Splits a profile into sections, keys and raw values. syntax.h parses the values. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

struct ini_line {
	const char *section; /* "" before the first */
	const char *name;    /* NULL on the line that opens the section */
	const char *value;   /* all that follows the "=", comment included */
};

typedef int (*ini_visitor)(void *context, const struct ini_line *line, struct error *err);

/* Stops at the first failure, and leaves the number of the bad line in *line_number. */
int ini_read(const char *text, size_t len, ini_visitor visit, void *context, uint32_t *line_number,
	     struct error *err);
/* Is handed each failure. Returns 0 to go on with the next line, or -errno to stop. */
typedef int (*ini_recovery)(void *context, int code, struct error *err);

/* The same, past failures. The keys below a bad section are skipped, since each would repeat it. */
int ini_read_all(const char *text, size_t len, ini_visitor visit, ini_recovery recover,
		 void *context, uint32_t *line_number, struct error *err);
/* Appends text in another encoding: UTF-8 or a kind of UTF-16. Returns 0 or -errno. */
int ini_convert(const char *text, size_t len, const char *from, const char *to, struct buf *out);
