/* Two bits for each of many paths, in bounded memory. Only hashes of the paths are kept. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Start with a zeroed one. */
struct path_marks {
	uint64_t *slots; /* a hash, whose last two bits are the mark */
	size_t cap;
	size_t len;
	uint64_t seed;
};

/* The key for the first len bytes of a path. */
uint64_t path_marks_key(struct path_marks *marks, const char *path, size_t len);
/* 0 for a path that has none. */
uint8_t path_marks_get(const struct path_marks *marks, uint64_t key);
/* When the table is as large as it may get, this forgets all other marks. */
void path_marks_set(struct path_marks *marks, uint64_t key, uint8_t mark);
void path_marks_clear(struct path_marks *marks);
