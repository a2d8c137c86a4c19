/*
 * Once the mounts are sorted: which caches share an overlay, and what each overlay's stub layer
 * holds. sandbox/stub_layer.h says what that layer is for.
 */
#include "base/cleanup.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/mount_table.h"
#include "launcher/plan/steps.h"
#include "launcher/util/hash.h"

/* The names under which programs write a file's next version. Others cannot be guessed. */
static const char *const draft_suffixes[] = { ".lock", ".tmp", ".new" };

struct stub_list {
	struct plan *plan;
	const struct spec_mount *overlay;
	struct strv folders; /* those that the list has so far */
	struct buf text;
};

/* The mount whose overlay shows the entries of this one, or NULL. */
static const struct spec_mount *overlay_of(const struct spec_mount *mount)
{
	if (mount && mount->is_part)
		return mount->parent;
	return mount && mount_is_cache_overlay(mount) ? mount : NULL;
}

static bool is_in_overlay(const struct stub_list *list, const char *path)
{
	if (!path_below(path, list->overlay->path))
		return false;
	const struct spec_mount *mount = spec_mount_at(&list->plan->spec, path);
	return overlay_of(str_equal(mount->path, path) ? mount->parent : mount) == list->overlay;
}

/* 0 where the host has nothing. */
static mode_t host_mode(const struct stub_list *list, const char *path)
{
	struct plan *plan = list->plan;
	struct stat st;
	return listing_proves_absent(&plan->listings, plan->policy->places.home, path) ||
			       lstat(path, &st) < 0
		       ? 0
		       : st.st_mode;
}

static void add_stub(struct stub_list *list, mode_t mode, const char *path, const char *link)
{
	buf_add_number(&list->text, mode, sizeof(uint16_t));
	buf_add_cstr(&list->text, path_relative(path, list->overlay->path));
	buf_add_cstr(&list->text, link);
	if (S_ISDIR(mode))
		strv_add(&list->folders, path);
}

/*
 * Adds the folders that lead to path, with the host's modes. If the host lacks one, it is made up,
 * or else its length is returned. Returns 0 once all are there.
 */
static size_t add_folders_to(struct stub_list *list, const char *path, bool makes_up)
{
	for (const char *end = path + strlen(list->overlay->path); (end = strchr(end + 1, '/'));) {
		auto_free char *dir = str_copy_n(path, (size_t)(end - path));
		if (strv_has(&list->folders, dir))
			continue;
		const mode_t mode = list->overlay->hides_host ? 0 : host_mode(list, dir);
		if (!S_ISDIR(mode) && !makes_up)
			return (size_t)(end - path);
		add_stub(list, S_IFDIR | (S_ISDIR(mode) ? mode & ACCESSPERMS : 0755), dir, NULL);
	}
	return 0;
}

/* For an inner mount whose path the host lacks, or the overlay hides. */
static void add_mount_point(struct stub_list *list, const struct spec_mount *mount)
{
	if (!mount->type || (mount->kind != MOUNT_CACHE && !list->overlay->hides_host))
		return;
	const mode_t mode = list->overlay->hides_host ? 0 : host_mode(list, mount->path);
	if (mode)
		return;
	(void)add_folders_to(list, mount->path, true);
	const mode_t type = S_ISDIR(mount->type) || S_ISLNK(mount->type) ? mount->type : S_IFREG;
	add_stub(list, type | 0755, mount->path, S_ISLNK(type) ? mount->source : NULL);
}

/*
 * Returns the path that hides the store, to free: its own, or that of a folder that the host lacks.
 */
static char *add_store(struct stub_list *list, const char *path)
{
	const size_t absent_len = add_folders_to(list, path, false);
	char *stub = absent_len ? str_copy_n(path, absent_len) : str_copy(path);
	const mode_t mode = host_mode(list, stub);
	if (absent_len && mode) /* a file or symlink lies on the way */
		return stub;
	auto_free char *link = S_ISLNK(mode) ? file_read_link(AT_FDCWD, stub) : NULL;
	const mode_t type = !mode ? S_IFCHR : link ? S_IFLNK : S_ISDIR(mode) ? S_IFDIR : S_IFREG;
	add_stub(list, type | STUB_IS_STORE | S_IRWXU, stub, link);
	for (size_t i = 0; type == S_IFREG && i < ARRAY_LEN(draft_suffixes); i++) {
		auto_free char *draft = str_format("%s%s", stub, draft_suffixes[i]);
		if (!host_mode(list, draft))
			add_stub(list, S_IFCHR | S_IRWXU, draft, NULL);
	}
	return stub;
}

static void add_stores(struct stub_list *list)
{
	auto_free char *hidden = NULL;
	vec_foreach(path, &list->plan->spec.read_denied) {
		if ((hidden && path_within(*path, hidden)) || !is_in_overlay(list, *path))
			continue;
		free(hidden);
		hidden = add_store(list, *path);
	}
}

/* Init splits a cache that has a mount in it, along the folders that have stubs. */
static void add_host_mounts(struct stub_list *list)
{
	vec_foreach(mount, &list->plan->host_mounts->mounts)
		if (is_in_overlay(list, mount->point) &&
		    spec_mount_at(&list->plan->spec, mount->point)->kind == MOUNT_CACHE)
			(void)add_folders_to(list, mount->point, false);
}

static void list_stubs(struct plan *plan, struct spec_mount *overlay)
{
	struct stub_list list = { .plan = plan, .overlay = overlay };
	vec_foreach(mount, &plan->spec.mounts)
		if (overlay_of(mount->parent) == overlay)
			add_mount_point(&list, mount);
	vec_foreach(mount, &plan->spec.mounts)
		if (mount->parent == overlay && !mount->type)
			(void)add_folders_to(&list, mount->path, true);
	if (!overlay->hides_host) {
		/* Without ~/.config, a denial could not name the folder that a tool wants in it. */
		if (is_in_overlay(&list, plan->policy->places.config_dir))
			(void)add_folders_to(&list, plan->policy->places.config_dir, true);
		add_stores(&list);
		add_host_mounts(&list);
	}
	if (list.text.len) {
		const struct hash hash = hash_bytes(list.text.data, list.text.len);
		buf_format(&overlay->text, "%.32s", hash.hex);
		buf_add_char(&overlay->text, '\0');
		buf_add(&overlay->text, list.text.data, list.text.len);
	}
	buf_free(&list.text);
	strv_free(&list.folders);
}

/* Whether a command has made this cache, which the host lacks. made lists those atop the home. */
static bool was_made(const struct plan *plan, const struct strv *made, const char *path)
{
	const char *name = path_relative(path, plan->policy->places.home);
	if (name && !strchr(name, '/'))
		return strv_has(made, name);
	auto_free char *stored = plan_shared_path(plan, path);
	return access(stored, F_OK) == 0;
}

/*
 * What a person's rule lets a command write must not show in commands without that rule, so such a
 * cache has an overlay and a layer of its own.
 */
static void place_cache(struct plan *plan, const struct strv *made, struct spec_mount *cache)
{
	const struct spec_mount *parent = cache->parent;
	const bool by_tool = cache->rule->key != KEY_CACHE;
	cache->source = str_copy(by_tool ? LAYER_TOOLS : LAYER_RULES);
	cache->is_part = by_tool && parent && parent->kind == MOUNT_CACHE_PARENT &&
			 parent->hides_host == cache->hides_host;
	if (cache->type)
		return;
	if (cache->is_part) {
		if (!plan->spec.layers.guard || was_made(plan, made, cache->path))
			cache->type = S_IFDIR;
	} else if (overlay_of(parent) || cache->in_own_folder) {
		cache->type = S_IFDIR;
	} else if (!parent || !mount_changes_project(parent)) {
		cache->type = S_IFDIR;
		cache->in_overlay = true; /* so init passes over it */
		plan_warn_missing(plan, cache->rule, -ENOENT);
	}
}

void plan_layer_caches(struct plan *plan)
{
	auto_free char *shared_home = plan_shared_path(plan, plan->policy->places.home);
	auto_dir struct dir dir = dir_open(AT_FDCWD, shared_home, 0);
	auto_strv struct strv made = { 0 };
	while (dir_next(&dir))
		strv_add(&made, dir.name);
	vec_foreach(mount, &plan->spec.mounts) {
		if (mount->kind == MOUNT_CACHE_PARENT)
			mount->source = str_copy(LAYER_TOOLS);
		else if (mount->kind == MOUNT_CACHE)
			place_cache(plan, &made, mount);
	}
	vec_foreach(mount, &plan->spec.mounts)
		if (mount_is_cache_overlay(mount))
			list_stubs(plan, mount);
}
