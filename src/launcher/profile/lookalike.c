#include "launcher/profile/lookalike.h"

#include <ctype.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "launcher/profile/spelling.h"

#define SEPARATORS " \t,;:|"
#define WRAPPERS SEPARATORS "\"'`()[]<>="

enum {
	ASCII_END = 0x80,
	/* Shorter names differ by one letter all the time, and nearest_offer() cuts longer ones. */
	MIN_SLIP_LEN = 6,
	MAX_SLIP_LEN = 40,
};

struct character {
	uint32_t folded; /* 0 at the end */
	size_t len;
	bool is_mark; /* it has no width: a combining accent, or something invisible */
	bool is_sign; /* beyond ASCII, and neither a mark, a letter nor a digit */
};

/*
 * It is loaded for the first character beyond ASCII. Without it, each of those is a plain letter.
 */
static locale_t unicode_locale(void)
{
	static locale_t locale;
	static bool tried;
	if (!tried)
		locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	tried = true;
	return locale;
}

static struct character character_at(const char *text)
{
	const uint8_t byte = (uint8_t)*text;
	uint32_t point;
	const size_t len = byte < ASCII_END ? 0 : utf8_decode(text, strnlen(text, 4), &point);
	if (!len || !unicode_locale())
		return (struct character){ .folded = byte == '_' ? '-' : (uint32_t)tolower(byte),
					   .len = byte != 0 };
	locale_t before = uselocale(unicode_locale());
	const bool is_mark = wcwidth((wchar_t)point) == 0;
	const struct character found = { towlower(point), len, is_mark,
					 !is_mark && !iswalnum(point) };
	uselocale(before);
	return found;
}

/* Returns whether there was any. */
static bool skip_marks(const char **cursor)
{
	const char *start = *cursor;
	for (struct character next; (next = character_at(*cursor)).is_mark;)
		*cursor += next.len;
	return *cursor != start;
}

/* Whether a word processor could have put the sign in the place of a plain one. */
static bool is_typeset(const struct character *sign, const struct character *plain)
{
	return sign->is_sign && plain->len == 1 && strchr(" -'\"", (int)plain->folded);
}

/* A byte that is not UTF-8 is some letter beyond ASCII, in an older encoding. */
static bool is_recoded(const struct character *byte, const struct character *letter)
{
	return byte->len == 1 && byte->folded >= ASCII_END && letter->len > 1;
}

bool lookalike_same(const char *a, const char *b)
{
	skip_marks(&a);
	skip_marks(&b);
	while (*a && *b) {
		const struct character in_a = character_at(a);
		const struct character in_b = character_at(b);
		a += in_a.len;
		b += in_b.len;
		const bool a_is_marked = skip_marks(&a);
		const bool b_is_marked = skip_marks(&b);
		/* A letter with marks stands for any one character that is beyond ASCII. */
		const bool composes =
			a_is_marked != b_is_marked && (a_is_marked ? in_b.len : in_a.len) > 1;
		if (in_a.folded != in_b.folded && !composes && !is_typeset(&in_a, &in_b) &&
		    !is_typeset(&in_b, &in_a) && !is_recoded(&in_a, &in_b))
			return false;
	}
	return !*a && !*b;
}

static int letter_sum(const char *text)
{
	int sum = 0;
	for (; *text; text++)
		sum += tolower((uint8_t)*text);
	return sum;
}

/*
 * A replaced letter or an added digit is no slip: main.c and main.h, or db and db2, are two files.
 */
bool lookalike_slip(const char *typed, const char *name)
{
	const size_t len = strlen(name);
	if (len < MIN_SLIP_LEN || len >= MAX_SLIP_LEN)
		return false;
	const int change = abs(letter_sum(typed) - letter_sum(name));
	if (strlen(typed) == len ? change != 0 : change < 'a' || change > 'z')
		return false;
	struct nearest nearest = { .word = typed };
	nearest_offer(&nearest, name);
	return nearest.distance == 1;
}

static bool is_sign_or_in(const char *text, const char *set)
{
	return strchr(set, *text) || character_at(text).is_sign;
}

char *lookalike_trim(const char *text)
{
	while (*text && is_sign_or_in(text, WRAPPERS))
		text += character_at(text).len;
	const char *end = text;
	for (const char *at = text; *at; at += character_at(at).len)
		if (!is_sign_or_in(at, WRAPPERS))
			end = at + character_at(at).len;
	return str_copy_n(text, (size_t)(end - text));
}

void lookalike_split(const char *text, struct strv *words)
{
	while (*text && !str_after(text, "//") && !str_after(text, "/*") &&
	       !str_after(text, "--")) {
		const char *start = text;
		while (!is_sign_or_in(text, SEPARATORS))
			text += character_at(text).len;
		auto_free char *raw = str_copy_n(start, (size_t)(text - start));
		auto_free char *word = lookalike_trim(raw);
		if (word[strspn(word, "./*~-+&")])
			strv_add(words, word);
		text += character_at(text).len;
	}
}
