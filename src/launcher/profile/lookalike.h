/* Text that a person takes for the same, or for mere punctuation. libc's C.UTF-8 classifies it. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

/*
 * Whether two names differ at most in case, invisible characters, or the form of accents and signs.
 */
bool lookalike_same(const char *a, const char *b);
/* Whether a name of some length has one letter more or less than the other, or two swapped. */
bool lookalike_slip(const char *typed, const char *name);
/* The text without the blanks, quotes and brackets of any script at its ends. To free. */
char *lookalike_trim(const char *text);
/* Appends the trimmed words of a list, whatever parts them, up to a comment such as "// why". */
void lookalike_split(const char *text, struct strv *words);
