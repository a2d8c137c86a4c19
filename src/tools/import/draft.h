/* The profile that "cordon import" is building, and how other tools' values are written in it. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "spec/policy.h"

struct draft {
	const char *base;
	struct strv values[KEY_COUNT];
	struct strv *remarks;
};

/* Each of these returns NULL, or the reason why the value cannot be carried over. */

const char *draft_add(struct draft *draft, enum key key, const char *value);
const char *draft_add_host(struct draft *draft, enum key key, const char *host);
/* A path of a sandbox's list: absolute, from "~", or from base. A literal one is no pattern. */
const char *draft_add_path(struct draft *draft, enum key key, const char *path, bool literal);
/* One in a permission rule: "//" is absolute, "/" is base, and a bare name lies at any depth. */
const char *draft_add_rule_path(struct draft *draft, enum key key, const char *path);

void draft_render(const struct draft *draft, struct buf *out);
void draft_free(struct draft *draft);
