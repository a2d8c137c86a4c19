/* How the profile reader treats each key, and how a key is found by its name. */
#pragma once

#include <stdbool.h>

#include "spec/policy.h"

enum value_type {
	/* One value; the last layer wins. */
	VALUE_CHOICE,
	VALUE_DURATION,
	VALUE_SIZE,
	VALUE_COUNT,
	VALUE_TEXT,
	VALUE_URL,
	/* Lists, which add up. */
	VALUE_INCLUDE,
	VALUE_WORDS,
	VALUE_PATH,
	VALUE_SOCKET,
	VALUE_TOOL_CACHE,
	VALUE_NAME,
	VALUE_HOST,
	VALUE_HOST_ADDRESS,
	VALUE_PORT,
	VALUE_VARIABLE,
	VALUE_ASSIGNMENT,
	VALUE_KEY,
	VALUE_REQUEST,
	VALUE_PUSH,
	VALUE_HEADER,
	/* Each credential has one of these, so the rules add up, but a comma parts no items. */
	VALUE_CREDENTIAL,
};

enum effect {
	EFFECT_WIDENS,
	EFFECT_RESTRICTS,
	EFFECT_BY_VALUE, /* a later choice or a lower limit restricts */
};

/*
 * Locking one of the keys named here also locks every key in its group, as those could bypass it.
 */
enum {
	GROUP_NETWORK = 1,     /* network.allow */
	GROUP_WRITE = 2,       /* filesystem.write */
	GROUP_READ = 4,	       /* filesystem.read */
	GROUP_ANY = 8,	       /* every lock */
	GROUP_CREDENTIAL = 16, /* any key of [credential] */
};

struct key_row {
	enum value_type type;
	enum effect effect;
	unsigned int groups;
	const char *const *choices; /* from the widest to the strictest; ends with NULL */
};

const struct key_row *key_row(enum key key);
bool key_is_list(enum key key);
/* Whether only the compiled-in profiles may use it. */
bool key_is_builtin(enum key key);

/* Letter case and "_" for "-" make no difference. The message offers the nearest spelling. */
int key_find(const char *section, const char *name, bool builtin_too, enum key *key,
	     struct error *err);
/* The same for "section.key". */
int key_find_dotted(const char *dotted, enum key *key, struct error *err);
int section_check(const char *section, bool builtin_too, struct error *err);
