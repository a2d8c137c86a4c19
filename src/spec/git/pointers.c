#include "spec/git/pointers.h"

#include <limits.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/git/config.h"
#include "spec/git/key_table.h"
#include "spec/git/layout.h"

/* The command's limits do not bind the guard, so a file must not cost it much time or memory. */
enum {
	MAX_POINTERS = 2048,
	MAX_TARGETS = 40, /* on one route: each symlink and each turn at ".." adds one */
};

int git_read_file(const struct git_view *view, const char *path, struct buf *content)
{
	const mode_t mode = view->mode(view, path);
	if (!S_ISREG(mode))
		return mode ? -EINVAL : -ENOENT;
	const int r = view->read(view, path, GIT_MAX_FILE_LEN + 1, content);
	return content->len > GIT_MAX_FILE_LEN ? -EFBIG : r;
}

struct config_paths {
	struct strv addresses;
	/* Values such as that of branch.NAME.remote: a URL, unless a remote has that name. */
	struct strv names_or_urls;
	struct strv remote_names;
	char *work_tree;
};

static int collect(const char *key, const char *value, void *context)
{
	struct config_paths *found = context;
	if (value && str_equal(key, "core.worktree")) {
		free(found->work_tree);
		found->work_tree = str_copy(value);
	} else if (value && *value && git_key_class(key) == GIT_KEY_ADDRESS) {
		strv_add(str_ends_with(key, "url") ? &found->addresses : &found->names_or_urls,
			 value);
		if (git_config_key_matches("remote.*.url", key))
			strv_take(&found->remote_names, git_config_subsection(key));
	}
	return 0;
}

/* The path in an address, to free; NULL for another machine's. git ignores a file URL's host. */
static char *local_path(const char *address, const char *home)
{
	const char *url = str_after(address, "file://");
	auto_free char *decoded = url ? text_decode_percents(url) : NULL;
	if (!url && (address[strcspn(address, ":/")] == ':' || str_equal(address, ".")))
		return NULL;
	/*
	 * Another user's home is not known here, so ".." from there could lead anywhere. A path in
	 * /proc stands for that, because every route through /proc is refused.
	 */
	if (*address == '~' && address[1] != '/' && strstr(address, "/.."))
		return str_copy("/proc/self/cwd");
	const char *text = url ? strchrnul(decoded, '/') : address;
	char *path = *text == '~' ? str_format("%s%s", home, strchrnul(text, '/')) : str_copy(text);
	for (size_t len = strlen(path); len > 1 && path[len - 1] == '/';)
		path[--len] = '\0';
	return path;
}

/* git tries each URL with ".git" added, too. */
static void add_remote(const char *dir, const char *path, struct git_pointers *pointers)
{
	for (int suffixed = 0; suffixed < 2; suffixed++)
		vec_push(pointers, ((struct git_pointer){
					   GIT_POINTER_REMOTE, str_copy(*path == '/' ? "/" : dir),
					   str_format("%s%s", path, suffixed ? ".git" : "") }));
}

/* With a work_tree, only the relative URLs are listed, as seen from there. */
static bool find_in_config(const char *home, const char *git_dir, const char *work_tree,
			   const struct buf *content, struct git_pointers *pointers)
{
	struct config_paths found = { 0 };
	const int r = git_config_parse(buf_str(content), content->len, collect, &found);
	auto_free char *top = path_absolute(git_dir, found.work_tree ? found.work_tree : "..");
	if (found.work_tree && !work_tree)
		vec_push(pointers, ((struct git_pointer){ GIT_POINTER_WORK_TREE, str_copy(git_dir),
							  ptr_take(found.work_tree) }));
	strv_sort(&found.remote_names);
	vec_foreach(name, &found.names_or_urls)
		if (!strv_has_sorted(&found.remote_names, *name))
			strv_add(&found.addresses, *name);
	bool is_whole = r != -E2BIG && strlen(top) < PATH_MAX;
	vec_foreach(address, &found.addresses) {
		is_whole = is_whole && pointers->len < MAX_POINTERS;
		auto_free char *path = is_whole ? local_path(*address, home) : NULL;
		if (!path || (work_tree && *path == '/'))
			continue;
		add_remote(work_tree ? work_tree : top, path, pointers);
		if (!work_tree && *path != '/')
			add_remote(git_dir, path, pointers);
	}
	strv_free(&found.addresses);
	strv_free(&found.names_or_urls);
	strv_free(&found.remote_names);
	free(found.work_tree);
	return is_whole;
}

/* Adds the relative URLs in one of git_dir's files of settings, as seen from work_tree. */
static bool find_for_work_tree(const char *home, const struct git_view *view, const char *git_dir,
			       const char *name, const char *work_tree,
			       struct git_pointers *pointers)
{
	auto_free char *path = path_absolute(git_dir, name);
	auto_free char *dir = path_parent(path);
	auto_buf struct buf content = { 0 };
	const int r = git_read_file(view, path, &content);
	/* git reads settings only in a git directory, and each new one is tested whole. */
	if (r == -ENOENT || !git_may_be_dir(view, dir))
		return true;
	return r == 0 && find_in_config(home, git_dir, work_tree, &content, pointers);
}

bool git_pointers_find(const struct spec *spec, const struct git_view *view, const char *path,
		       const struct buf *content, struct git_pointers *pointers)
{
	const char *home = spec->policy->places.home;
	auto_free char *dir = path_parent(path);
	if (!git_is_named(path, ".git"))
		return find_in_config(home, dir, NULL, content, pointers);
	char *text = git_pointer_text(content, GIT_POINTER_PREFIX);
	if (!text)
		return true;
	vec_push(pointers, ((struct git_pointer){ GIT_POINTER_GIT_DIR, str_copy(dir), text }));
	auto_free char *git_dir = path_absolute(dir, text);
	auto_free char *parent = path_parent(git_dir);
	/* git shares the common config only with a commondir file, but that can come and go. */
	return find_for_work_tree(home, view, git_dir, "config", dir, pointers) &&
	       find_for_work_tree(home, view, git_dir, "config.worktree", dir, pointers) &&
	       (!git_is_named(parent, "worktrees") ||
		find_for_work_tree(home, view, git_dir, "../../config", dir, pointers));
}

bool git_pointers_have(const struct git_pointers *pointers, const struct git_pointer *pointer)
{
	vec_foreach(known, pointers)
		if (known->kind == pointer->kind && str_equal(known->dir, pointer->dir) &&
		    str_equal(known->text, pointer->text))
			return true;
	return false;
}

void git_pointers_free(struct git_pointers *pointers)
{
	vec_foreach(pointer, pointers) {
		free(pointer->dir);
		free(pointer->text);
	}
	free(pointers->items);
}

bool git_path_is_guarded(const struct spec *spec, const char *path)
{
	const struct spec_mount *mount = spec_mount_at(spec, path);
	while (mount && !mount_changes_project(mount) && !mount_is_disposable(mount))
		mount = mount->parent;
	return mount && mount_changes_project(mount);
}

/* Walks from route->end through one name. Returns the text of a symlink there, to free; or NULL. */
static char *step(const struct spec *spec, const struct git_view *view, struct git_route *route,
		  const char *name)
{
	char *next = path_absolute(route->end, name);
	const mode_t mode = view->mode(view, next);
	route->is_uncheckable |= mode == GIT_MODE_UNKNOWN || strlen(next) >= PATH_MAX ||
				 route->targets.len > MAX_TARGETS || path_within(next, "/proc") ||
				 path_within(next, spec->policy->places.state_dir);
	if (!S_ISLNK(mode)) {
		free(route->end);
		route->end = next;
		return NULL;
	}
	auto_buf struct buf text = { 0 };
	strv_take(&route->symlinks, next);
	route->is_uncheckable |=
		view->read(view, next, PATH_MAX, &text) < 0 || route->symlinks.len > MAX_TARGETS;
	return buf_take(&text);
}

struct git_route git_pointer_follow(const struct spec *spec, const struct git_view *view,
				    const struct git_pointer *pointer)
{
	struct git_route route = { .end = str_copy(*pointer->text == '/' ? "/" : pointer->dir) };
	auto_free char *text = str_format("%s/", pointer->text);
	bool starts_stretch = true;
	route.is_uncheckable = strlen(text) > PATH_MAX;
	for (const char *at = text; !route.is_uncheckable && *(at += strspn(at, "/"));) {
		auto_free char *name = str_copy_n(at, strcspn(at, "/"));
		const bool goes_up = str_equal(name, "..");
		if (starts_stretch && !goes_up) {
			const char *turn = strstr(at, "/../");
			auto_free char *stretch =
				turn ? str_copy_n(at, (size_t)(turn - at)) : str_copy(at);
			strv_take(&route.targets, path_absolute(route.end, stretch));
		}
		at += strlen(name);
		auto_free char *symlink_text = step(spec, view, &route, name);
		starts_stretch = goes_up || symlink_text;
		if (!symlink_text)
			continue;
		/* Nothing checks the deletion of a symlink, which would redirect a later "..". */
		route.is_uncheckable |= strstr(at, "/../") && git_path_is_guarded(spec, route.end);
		if (*symlink_text == '/')
			route.end[1] = '\0';
		char *rest = str_format("%s%s", symlink_text, at);
		free(text);
		at = text = rest;
	}
	return route;
}

void git_route_free(struct git_route *route)
{
	free(route->end);
	strv_free(&route->targets);
	strv_free(&route->symlinks);
}

int git_list_targets(const struct spec *spec, const struct git_view *view, const char *path,
		     struct git_records *records)
{
	auto_buf struct buf content = { 0 };
	auto_git_pointers struct git_pointers pointers = { 0 };
	const int r = git_read_file(view, path, &content);
	(void)git_pointers_find(spec, view, path, &content, &pointers);
	vec_foreach(pointer, &pointers) {
		auto_git_route struct git_route route = git_pointer_follow(spec, view, pointer);
		vec_foreach(target, &route.targets)
			git_records_add(records, &(struct git_record){ GIT_RECORD_TARGET,
								       .path = (char *)path,
								       .other = *target });
	}
	return r;
}

static void list_targets_of_settings(const struct spec *spec, const struct git_view *view,
				     const char *git_dir, struct git_records *records)
{
	auto_free char *config = path_join(git_dir, "config");
	auto_free char *worktree_config = path_join(git_dir, "config.worktree");
	(void)git_list_targets(spec, view, config, records);
	(void)git_list_targets(spec, view, worktree_config, records);
}

void git_list_own_targets(const struct spec *spec, const struct git_view *view,
			  struct git_records *records)
{
	vec_foreach(git_dir, &spec->git_dirs)
		list_targets_of_settings(spec, view, *git_dir, records);
	vec_foreach(work_tree, &spec->work_trees) {
		auto_free char *dot_git = path_join(*work_tree, ".git");
		if (strv_has(&spec->git_dirs, dot_git))
			continue;
		if (S_ISDIR(view->mode(view, dot_git)))
			list_targets_of_settings(spec, view, dot_git, records);
		else
			(void)git_list_targets(spec, view, dot_git, records);
	}
}
