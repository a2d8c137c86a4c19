#include "launcher/git/recorded_targets.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "spec/git/pointers.h"

static int compare_targets(const void *a, const void *b)
{
	const struct git_record *first = a;
	const struct git_record *second = b;
	const int order = strcmp(first->path, second->path);
	return order ? order : strcmp(first->other, second->other);
}

struct recorded_pointers recorded_pointers_of(const struct git_records *records, bool only_owned)
{
	struct VEC(struct git_record) sorted = { 0 }; /* borrows the strings */
	vec_foreach(record, &records->list)
		if (record->kind == GIT_RECORD_TARGET && (record->owner || !only_owned))
			vec_push(&sorted, *record);
	if (sorted.len)
		qsort(sorted.items, sorted.len, sizeof(*sorted.items), compare_targets);

	struct recorded_pointers pointers = { 0 };
	vec_foreach(record, &sorted) {
		const bool is_first =
			record == sorted.items || !str_equal(record[-1].path, record->path);
		if (is_first)
			vec_push(&pointers,
				 (struct recorded_pointer){ .path = str_copy(record->path) });
		if (is_first || !str_equal(record[-1].other, record->other))
			strv_add(&pointers.items[pointers.len - 1].targets, record->other);
	}
	free(sorted.items);
	return pointers;
}

void recorded_pointers_free(struct recorded_pointers *pointers)
{
	vec_foreach(pointer, pointers) {
		free(pointer->path);
		strv_free(&pointer->targets);
	}
	free(pointers->items);
}

void recorded_targets_keep_live(const struct spec *spec, const struct git_records *records,
				struct git_records *kept)
{
	auto_recorded_pointers struct recorded_pointers pointers =
		recorded_pointers_of(records, false);
	vec_foreach(pointer, &pointers) {
		auto_git_records struct git_records now = { 0 };
		const int r = git_list_targets(spec, &git_disk, pointer->path, &now);
		auto_strv struct strv live = { 0 };
		vec_foreach(record, &now.list)
			strv_add(&live, record->other);
		strv_sort(&live);
		vec_foreach(target, &pointer->targets)
			if ((r < 0 && r != -ENOENT) || strv_has_sorted(&live, *target))
				git_records_add(kept, &(struct git_record){ GIT_RECORD_TARGET,
									    .path = pointer->path,
									    .other = *target });
	}
}
