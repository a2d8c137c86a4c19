/* The commands at the start of a push, and the report that refuses them (gitprotocol-pack(5)). */
#pragma once

#include "proxy/decide_request.h"

enum {
	PUSH_MAX_LEN = 256 << 10 /* of the commands, which is room for some 2000 of them */
};

struct push {
	struct VEC(struct ref_update) updates;
	bool wants_report;
	bool has_side_band;
};

/*
 * Returns 0, -EAGAIN while the commands are incomplete, -ENOTSUP for a signed push, or -EINVAL. The
 * caller frees the push in every case.
 */
int push_parse(const char *data, size_t len, struct push *push);
/* Appends what a server answers when it refuses every command; "reasons" has one for each. */
void push_write_refusal(const struct push *push, const struct strv *reasons, struct buf *out);
void push_free(struct push *push);

#define auto_push __attribute__((cleanup(push_free)))
