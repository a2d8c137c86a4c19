/*
 * Tells a secret from a file that holds none of the user's: one that git tracks, such as a test
 * key; a copy of a tracked sample; or one with only certificates. A command can write the index, so
 * a name in it proves nothing. The hash of the content must match too, which a command cannot forge
 * for a file that it has never read.
 *
 * Answers are cached under the stamps of the file, of the index and of jj's list of files. The
 * cache holds a version byte and then records in path order: the path, the three stamps, an enum
 * tracking and is_public.
 */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/reader.h"
#include "base/text.h"
#include "launcher/git/objects.h"
#include "launcher/plan/edits.h"
#include "launcher/plan/project.h"
#include "launcher/plan/search.h"
#include "launcher/secrets/public_keys.h"
#include "launcher/util/state_file.h"
#include "spec/builtin.h"

enum {
	CACHE_VERSION = 3,
	/*
	 * Each sample in the index is one guess at the content of a secret, so their number is
	 * bounded.
	 */
	MAX_SAMPLES = 512,
	MAX_CACHE_LEN = 64 << 20,
	MAX_JJ_LIST_LEN = 256 << 20,
};

static int compare_files(const void *a, const void *b)
{
	return strcmp(((const struct secret_file *)a)->path, ((const struct secret_file *)b)->path);
}

const struct secret_file *secret_files_find(const struct secret_files *files, const char *path)
{
	const struct secret_file key = { .path = (char *)path };
	return files->len ? bsearch(&key, files->items, files->len, sizeof(key), compare_files)
			  : NULL;
}

static void secret_file_free(struct secret_file *file)
{
	free(file->path);
	free(file->link);
	free(file->text);
	free(file->git_dir);
}

static void sort_distinct(struct secret_files *files)
{
	qsort(files->items, files->len, sizeof(struct secret_file), compare_files);
	size_t len = 0;
	vec_foreach(file, files) {
		if (len && str_equal(files->items[len - 1].path, file->path))
			secret_file_free(file);
		else
			files->items[len++] = *file;
	}
	files->len = len;
}

/* Finds the file's repository and stamps its index. It is mostly that of the previous file. */
static void find_repository(struct plan *plan, struct secret_file *file,
			    const struct secret_file *last)
{
	const struct project_state *project = plan->project;
	stamp_take(AT_FDCWD, file->path, 0, &file->stamp);
	file->work_tree = innermost_of(&plan->spec.work_trees, file->path);
	if (!file->work_tree)
		return;
	if (last && last->git_dir && last->work_tree == file->work_tree) {
		file->git_dir = str_copy(last->git_dir);
		file->hash = last->hash;
		file->index_stamp = last->index_stamp;
		return;
	}

	auto_layout struct git_layout nested = { 0 };
	const bool is_own =
		project->own.work_tree && str_equal(project->own.work_tree, file->work_tree);
	if (!is_own && !git_layout_of_work_tree(file->work_tree, &nested))
		return;
	const struct git_layout *layout = is_own ? &project->own : &nested;
	file->git_dir = str_copy(layout->git_dir);
	file->hash = plan_git_setup(plan, layout)->sha256 ? GIT_SHA256 : GIT_SHA1;
	file->index_stamp = index_stamp_of(layout->git_dir);
}

struct stamp index_stamp_of(const char *git_dir)
{
	auto_free char *index = path_join(git_dir, "index");
	struct stamp stamp;
	stamp_take(AT_FDCWD, index, 0, &stamp);
	return stamp;
}

static bool is_known_tracking(uint8_t stored)
{
	return stored == TRACKING_NONE || stored == TRACKING_SAME || stored == TRACKING_DIFFERS ||
	       stored == TRACKING_UNREAD;
}

/* Sets tracking from the cache, or to TRACKING_UNKNOWN where the index must be read. */
static void load_cache(struct secret_files *files, const struct buf *cache)
{
	struct reader reader = reader_of(cache->data, cache->len);
	if (reader_u8(&reader) != CACHE_VERSION)
		reader.failed = true;
	const char *path = "";
	struct stamp stamps[3] = { 0 };
	uint8_t tracking = 0;
	bool is_public = false;
	vec_foreach(file, files) {
		while (!reader.failed && strcmp(path, file->path) < 0) {
			path = reader_cstr(&reader);
			const uint8_t *bytes = reader_bytes(&reader, sizeof(stamps));
			tracking = reader_u8(&reader);
			is_public = reader_bool(&reader);
			if (bytes)
				memcpy(stamps, bytes, sizeof(stamps));
		}
		const bool known = !reader.failed && str_equal(path, file->path) &&
				   is_known_tracking(tracking) &&
				   stamp_equal(&stamps[0], &file->stamp) &&
				   !memcmp(&stamps[1], &file->index_stamp, sizeof(struct stamp)) &&
				   !memcmp(&stamps[2], &file->jj_stamp, sizeof(struct stamp));
		file->tracking = known ? tracking : TRACKING_UNKNOWN;
		file->is_public = known && is_public;
	}
}

static bool is_absent_or_settled(const struct stamp *stamp, int64_t start_ns)
{
	return !stamp->changed_ns || stamp_is_settled(stamp, start_ns);
}

/* A cache that cannot be written costs time alone. */
static void save_cache(const struct project_state *project, const struct secret_files *files,
		       const struct buf *old, const char *path)
{
	auto_buf struct buf cache = { 0 };
	buf_add_number(&cache, CACHE_VERSION, 1);
	vec_foreach(file, files) {
		if (!stamp_is_settled(&file->stamp, project->start_ns) ||
		    !is_absent_or_settled(&file->index_stamp, project->start_ns) ||
		    !is_absent_or_settled(&file->jj_stamp, project->start_ns))
			continue;
		buf_add_cstr(&cache, file->path);
		buf_add(&cache, &file->stamp, sizeof(struct stamp));
		buf_add(&cache, &file->index_stamp, sizeof(struct stamp));
		buf_add(&cache, &file->jj_stamp, sizeof(struct stamp));
		buf_add_number(&cache, file->tracking, 1);
		buf_add_number(&cache, file->is_public, 1);
	}
	if (cache.len == 1 || (cache.len == old->len && !memcmp(cache.data, old->data, old->len)))
		return;
	(void)state_file_write(path, cache.data, cache.len);
}

/*
 * A running command could swap folders, so that one file's content is judged under another's stamp.
 */
static bool read_stamped(const struct secret_file *file, struct buf *content)
{
	struct stamp now;
	return file->type == S_IFREG && file_read_no_symlinks(file->path, content, &now) == 0 &&
	       stamp_equal(&file->stamp, &now);
}

/* Removes the carriage returns that a checkout may have added. Returns whether there were any. */
static bool undo_crlf(struct buf *text)
{
	const size_t old_len = text->len;
	size_t len = 0;
	for (size_t i = 0; i < old_len; i++)
		if (text->data[i] != '\r' || text->data[i + 1] != '\n')
			text->data[len++] = text->data[i];
	buf_resize(text, len);
	return len < old_len;
}

static bool is_among(enum git_hash hash, const struct buf *content, const struct git_id *ids,
		     size_t len)
{
	const struct git_id id = git_blob_id(hash, buf_str(content), content->len);
	for (size_t i = 0; i < len; i++)
		if (git_id_equal(&id, &ids[i]))
			return true;
	return false;
}

static bool has_content(const struct secret_file *file, enum git_hash hash,
			const struct git_id *ids, size_t len)
{
	auto_buf struct buf content = { 0 };
	return len && read_stamped(file, &content) &&
	       (is_among(hash, &content, ids, len) ||
		(undo_crlf(&content) && is_among(hash, &content, ids, len)));
}

/* In a dotenv file, a comment may well be a secret that was switched off. */
static bool has_only_public_keys(const struct policy *policy, const struct secret_file *file)
{
	auto_buf struct buf content = { 0 };
	return file->rule && file->rule->key == KEY_SECRET && file->treatment != TREAT_STAND_IN &&
	       read_stamped(file, &content) && text_has_only_public_keys(policy, &content);
}

static bool needs_index_of(const struct secret_file *file, const char *work_tree)
{
	return file->tracking == TRACKING_UNKNOWN && file->work_tree == work_tree;
}

static enum tracking tracking_of(const struct secret_file *file, const struct git_lookup *lookup)
{
	if (!lookup->listed)
		return TRACKING_NONE;
	if (has_content(file, file->hash, &lookup->id, 1))
		return TRACKING_SAME;
	return lookup->unwatched ? TRACKING_UNREAD : TRACKING_DIFFERS;
}

struct sample_names {
	const struct policy *policy;
	struct name_sieve sieve;
};

static bool is_sample(const struct sample_names *names, const char *path)
{
	const char *name = path_name(path);
	return sieve_passes(&names->sieve, name, strlen(name)) &&
	       builtin_file_rule(names->policy, KEY_NOT_SECRET, name);
}

static bool picks_sample(const struct git_selection *samples, const char *path)
{
	return samples->ids.len < MAX_SAMPLES && is_sample(samples->context, path);
}

/* An index that cannot be read lists nothing, which leaves every secret masked. */
static void ask_index(const struct sample_names *names, struct secret_files *files,
		      const struct secret_file *first)
{
	struct git_selection samples = { .picks = picks_sample, .context = names };
	struct VEC(struct git_lookup) lookups = { 0 };
	const char *top = first->work_tree ? first->work_tree : "/";
	vec_foreach(file, files)
		if (needs_index_of(file, first->work_tree))
			vec_push(&lookups,
				 (struct git_lookup){ .path = path_relative(file->path, top) });
	if (first->git_dir)
		git_index_find(first->git_dir, first->hash, lookups.items, lookups.len, &samples);

	size_t next = 0;
	vec_foreach(file, files) {
		if (next == lookups.len || !needs_index_of(file, first->work_tree))
			continue;
		file->tracking = tracking_of(file, &lookups.items[next++]);
		file->is_public =
			file->tracking != TRACKING_SAME &&
			(has_content(file, file->hash, samples.ids.items, samples.ids.len) ||
			 has_only_public_keys(names->policy, file));
	}
	free(lookups.items);
	free(samples.ids.items);
}

/*
 * Whether jj has recorded the present content of a file, whose stamp and id it then stores. jj's
 * list has no ids, so the object store must have the content. A command could fill the store with
 * guesses at it, so the listed time and size must be right too, and a mask hides both.
 */
static bool jj_has_content(const struct jj_workspace *jj, const char *path,
			   const struct jj_file *listed, struct stamp *stamp, struct git_id *id)
{
	auto_buf struct buf content = { 0 };
	if (file_read_no_symlinks(path, &content, stamp) < 0 || content.len != listed->size ||
	    (uint64_t)stamp->modified_ns / 1000000 != listed->modified_ms)
		return false;
	*id = git_blob_id(GIT_SHA1, buf_str(&content), content.len);
	return git_has_object(jj->git_dir, id);
}

/* Only the first entry for a path counts, or a forged list could try many times and sizes. */
static void ask_jj(const struct jj_workspace *jj, const struct sample_names *names,
		   struct secret_files *files)
{
	auto_free char *list_path = path_join(jj->working_copy, JJ_FILE_LIST);
	auto_buf struct buf data = { 0 };
	(void)file_read(AT_FDCWD, list_path, MAX_JJ_LIST_LEN, &data);
	struct reader list = reader_of(data.data, data.len);
	struct VEC(struct git_id) samples = { 0 };
	size_t samples_left = MAX_SAMPLES;
	for (struct jj_file listed; jj_next_file(&list, &listed);) {
		auto_free char *path = path_absolute(jj->dir, listed.path);
		struct secret_file *file = (struct secret_file *)secret_files_find(files, path);
		struct stamp stamp;
		struct git_id id;
		if (file && file->tracking == TRACKING_UNKNOWN) {
			const bool is_same = jj_has_content(jj, path, &listed, &stamp, &id) &&
					     stamp_equal(&file->stamp, &stamp);
			file->tracking = is_same ? TRACKING_SAME : TRACKING_DIFFERS;
		} else if (samples_left && path_below(path, jj->dir) && is_sample(names, path)) {
			samples_left--;
			if (jj_has_content(jj, path, &listed, &stamp, &id))
				vec_push(&samples, id);
		}
	}
	vec_foreach(file, files)
		file->is_public = has_content(file, GIT_SHA1, samples.items, samples.len);
	free(samples.items);
}

/* jj's answer counts where it knows more than git. */
static void merge_answers(struct secret_files *files, const struct secret_files *from_jj)
{
	vec_foreach(file, files) {
		const struct secret_file *other = secret_files_find(from_jj, file->path);
		if (!other || file->tracking == TRACKING_SAME)
			continue;
		file->is_public |= other->is_public;
		if (other->tracking != TRACKING_UNKNOWN)
			file->tracking = other->tracking;
	}
}

void secret_files_read_index(const struct plan *plan, struct secret_files *files)
{
	struct sample_names names = { .policy = plan->policy };
	policy_foreach(rule, plan->policy, KEY_NOT_SECRET)
		sieve_add(&names.sieve, rule->value);
	struct secret_files for_jj = { 0 }; /* borrows the strings */
	vec_foreach(file, files)
		if (file->tracking == TRACKING_UNKNOWN && file->jj_stamp.changed_ns)
			vec_push(&for_jj, *file);
	vec_foreach(file, files)
		if (file->tracking == TRACKING_UNKNOWN)
			ask_index(&names, files, file);
	if (for_jj.len)
		ask_jj(&plan->project->jj, &names, &for_jj);
	merge_answers(files, &for_jj);
	free(for_jj.items);
}

static void stamp_jj_list(const struct jj_workspace *jj, struct secret_files *files)
{
	if (!jj->dir)
		return;
	auto_free char *path = path_join(jj->working_copy, JJ_FILE_LIST);
	struct stamp stamp;
	stamp_take(AT_FDCWD, path, 0, &stamp);
	vec_foreach(file, files)
		if (path_below(file->path, jj->dir) &&
		    !(file->work_tree && path_below(file->work_tree, jj->dir)))
			file->jj_stamp = stamp;
}

/* A user's own settings file, outside every repository, has nothing that is worth a cache. */
static bool needs_judging(const struct secret_file *file)
{
	return file->index_stamp.changed_ns || file->jj_stamp.changed_ns ||
	       (file->rule && file->rule->key == KEY_SECRET);
}

void secret_files_check_git(struct plan *plan, struct secret_files *files, const char *cache_name)
{
	const struct places *places = &plan->policy->places;
	if (!files->len)
		return;
	sort_distinct(files);
	vec_foreach(file, files)
		find_repository(plan, file, file == files->items ? NULL : file - 1);
	stamp_jj_list(&plan->project->jj, files);
	bool has_work = false;
	vec_foreach(file, files)
		has_work |= needs_judging(file);
	if (!has_work)
		return;

	auto_free char *cache_path = path_join(places->project_dir, cache_name);
	auto_buf struct buf cache = { 0 };
	file_read(AT_FDCWD, cache_path, MAX_CACHE_LEN, &cache);
	load_cache(files, &cache);
	secret_files_read_index(plan, files);
	save_cache(plan->project, files, &cache, cache_path);

	vec_foreach(file, files) {
		file->exempt = file->tracking == TRACKING_SAME || file->is_public ||
			       edit_is_recorded(places, file->path, &file->stamp);
		/* jj has no filters, so it would record whatever was served in the file's place. */
		if (file->jj_stamp.changed_ns && file->tracking == TRACKING_DIFFERS)
			file->treatment = TREAT_MASK;
	}
}

void secret_files_keep(struct plan *plan, struct secret_files *files)
{
	struct secret_files *all = &plan->project->secret_files;
	vec_foreach(file, files)
		vec_push(all, *file);
	if (files->len)
		sort_distinct(all);
	free(files->items);
	*files = (struct secret_files){ 0 };
}

void secret_files_free(struct secret_files *files)
{
	vec_foreach(file, files)
		secret_file_free(file);
	free(files->items);
	*files = (struct secret_files){ 0 };
}
