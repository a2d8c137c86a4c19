#include "sandbox/guard/path_marks.h"

#include <sys/random.h>

#include "base/cleanup.h"
#include "base/text.h"

enum {
	MARK_BITS = 3,
	FIRST_CAP = 256,
	MAX_CAP = 1 << 18, /* 2 MiB */
};

uint64_t path_marks_key(struct path_marks *marks, const char *path, size_t len)
{
	if (!marks->seed)
		(void)!getrandom(&marks->seed, sizeof(marks->seed), 0);
	return text_hash(marks->seed, path, len) << 2 | 1ULL << 63;
}

static uint64_t *slot_of(const struct path_marks *marks, uint64_t key)
{
	size_t at = key >> 2 ^ key >> 32;
	while (marks->slots[at &= marks->cap - 1] && (marks->slots[at] ^ key) > MARK_BITS)
		at++;
	return &marks->slots[at];
}

uint8_t path_marks_get(const struct path_marks *marks, uint64_t key)
{
	return marks->cap ? *slot_of(marks, key) & MARK_BITS : 0;
}

static void grow(struct path_marks *marks)
{
	if (marks->cap == MAX_CAP)
		path_marks_clear(marks);
	auto_free uint64_t *old = marks->slots;
	const size_t old_cap = marks->cap;
	marks->cap = old_cap ? old_cap * 2 : FIRST_CAP;
	marks->slots = mem_zeroed(marks->cap, sizeof(*marks->slots));
	for (size_t i = 0; i < old_cap; i++)
		if (old[i])
			*slot_of(marks, old[i] & ~(uint64_t)MARK_BITS) = old[i];
}

void path_marks_set(struct path_marks *marks, uint64_t key, uint8_t mark)
{
	if (marks->len >= marks->cap / 4 * 3)
		grow(marks);
	uint64_t *slot = slot_of(marks, key);
	marks->len += !*slot;
	*slot = key | mark;
}

void path_marks_clear(struct path_marks *marks)
{
	free(marks->slots);
	*marks = (struct path_marks){ .seed = marks->seed };
}
