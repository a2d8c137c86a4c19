#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/spec.h"

bool spec_asks_about_ports(const struct spec *spec)
{
	return spec->layers.network && (spec->policy->settings.ask & ASK_NETWORK);
}

bool spec_relays_signals(const struct spec *spec)
{
	return spec->session_dir && !spec->layers.namespaces;
}

bool mount_is_own_folder(const struct spec_mount *mount)
{
	return mount->kind == MOUNT_EMPTY || mount->kind == MOUNT_PRIVATE ||
	       (mount->kind == MOUNT_MASK && S_ISDIR(mount->type));
}

bool mount_changes_project(const struct spec_mount *mount)
{
	return mount->kind == MOUNT_WRITABLE || mount->kind == MOUNT_OVERLAY;
}

bool mount_reaches_host(const struct spec_mount *mount)
{
	return mount && mount->kind != MOUNT_OVERLAY &&
	       (mount->kind == MOUNT_WRITABLE || !mount->in_overlay);
}

bool mount_is_cache_overlay(const struct spec_mount *mount)
{
	return mount->kind == MOUNT_CACHE_PARENT || (mount->kind == MOUNT_CACHE && !mount->is_part);
}

bool mount_is_new_cache(const struct spec_mount *mount)
{
	return mount && mount->is_part && !mount->type;
}

bool mount_is_special(const struct spec_mount *mount)
{
	return mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_PROC || mount->kind == MOUNT_PTS;
}

bool mount_is_disposable(const struct spec_mount *mount)
{
	return mount->is_scratch || mount->kind == MOUNT_PRIVATE || mount->kind == MOUNT_STORED ||
	       mount->kind == MOUNT_CACHE || mount->kind == MOUNT_COPY;
}

/* The index of the first mount that does not come before path. */
static size_t lower_bound(const struct spec *spec, const char *path)
{
	size_t low = 0;
	for (size_t high = spec->mounts.len; low < high;) {
		const size_t middle = low + (high - low) / 2;
		if (path_compare(spec->mounts.items[middle].path, path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct spec_mount *spec_mount_at(const struct spec *spec, const char *path)
{
	size_t at = lower_bound(spec, path);
	if (at < spec->mounts.len && str_equal(spec->mounts.items[at].path, path))
		return &spec->mounts.items[at];
	/* Whatever holds path is the mount before it, or one around that. */
	const struct spec_mount *mount = at ? &spec->mounts.items[at - 1] : NULL;
	while (mount && !path_within(path, mount->path))
		mount = mount->parent;
	return mount;
}

bool spec_has_mount_below(const struct spec *spec, const char *dir)
{
	size_t at = lower_bound(spec, dir);
	at += at < spec->mounts.len && str_equal(spec->mounts.items[at].path, dir);
	return at < spec->mounts.len && path_below(spec->mounts.items[at].path, dir);
}

const struct zone *spec_zone_at(const struct spec *spec, const char *path)
{
	size_t low = 0;
	for (size_t high = spec->zones.len; low < high;) {
		const size_t middle = low + (high - low) / 2;
		if (path_compare(spec->zones.items[middle].path, path) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	const struct zone *zone = low ? &spec->zones.items[low - 1] : NULL;
	while (zone && !path_within(path, zone->path))
		zone = zone->parent;
	return zone;
}

const char *spec_git_dir_of(const struct spec *spec, const char *path)
{
	vec_foreach(git_dir, &spec->git_dirs)
		if (path_within(path, *git_dir))
			return *git_dir;
	return NULL;
}

bool spec_is_projects_own(const struct spec *spec, const char *path)
{
	const struct spec_mount *mount = spec_mount_at(spec, path);
	if (mount && mount->kind == MOUNT_PROTECTED)
		return true;
	auto_free char *dir = path_parent(path);
	vec_foreach(git_dir, &spec->git_dirs) {
		const char *rest = path_relative(path, *git_dir);
		if (rest && (!strchr(rest, '/') || !strncasecmp(rest, "hooks/", strlen("hooks/"))))
			return true;
	}
	return strv_has(&spec->projects, dir);
}

const char *spec_repository(const struct spec *spec)
{
	const struct strv *dirs = &spec->git_dirs;
	return dirs->len ? dirs->items[dirs->len - 1] : spec->policy->places.root;
}

bool spec_is_ephemeral(const struct spec *spec, const char *path)
{
	return spec->policy->settings.project == PROJECT_EPHEMERAL &&
	       path_within(path, spec->policy->places.root);
}

void spec_mount_free(struct spec_mount *mount)
{
	free(mount->path);
	free(mount->source);
	buf_free(&mount->text);
}

void known_sockets_free(struct known_sockets *sockets)
{
	vec_foreach(socket, sockets)
		free(socket->path);
	free(sockets->items);
}

void spec_free(struct spec *spec)
{
	vec_foreach(mount, &spec->mounts)
		spec_mount_free(mount);
	free(spec->mounts.items);
	vec_foreach(zone, &spec->zones)
		free(zone->path);
	free(spec->zones.items);
	vec_foreach(hooks, &spec->relative_hooks) {
		free(hooks->common_dir);
		free(hooks->tail);
	}
	free(spec->relative_hooks.items);
	struct strv *const lists[] = {
		&spec->read_denied,  &spec->read_allowed, &spec->sockets,
		&spec->projects,     &spec->work_trees,	  &spec->git_dirs,
		&spec->hook_folders, &spec->environment,  &spec->withheld_variables,
		&spec->run.argv
	};
	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		strv_free(lists[i]);
	free(spec->session_dir);
	free(spec->run.program);
	free(spec->run.store_dir);
	free(spec->run.slot_dir);
	known_sockets_free(&spec->run.sockets);
	pending_view_free(&spec->run.pending);
	free(spec->run.pending_layer);
	policy_free((struct policy *)spec->policy);
}
