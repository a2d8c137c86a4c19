#include "launcher/supervisor/ruleset.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount_api.h"
#include "launcher/plan/plan.h"
#include "launcher/session/host_tmp.h"
#include "launcher/supervisor/read_allowlist.h"

static int grant_if_there(const struct ruleset *ruleset, const char *path, uint64_t rights)
{
	auto_close int fd = mount_open(AT_FDCWD, path);
	if (fd == -ENOENT || fd == -ENOTDIR || fd == -EACCES || fd == -ELOOP)
		return 0;
	return fd < 0 ? fd : landlock_grant_fd(ruleset, fd, rights);
}

/* Opening /dev/stdout opens the host's file again, so that file gets the descriptor's rights. */
static int grant_stream(const struct ruleset *ruleset, int fd)
{
	const int flags = or_errno(fcntl(fd, F_GETFL));
	if (flags < 0 || (flags & O_PATH))
		return flags < 0 ? flags : 0;
	const uint64_t rights = ((flags & O_ACCMODE) == O_WRONLY ? 0 : FS_READ_FILE) |
				((flags & O_ACCMODE) == O_RDONLY ? 0 : FS_WRITE_FILE | FS_TRUNCATE);
	const int r = landlock_grant_fd(ruleset, fd, rights);
	return r == -EBADFD ? 0 : r; /* a pipe or socket, which Landlock leaves alone */
}

static int grant_each(const struct ruleset *ruleset, const char *const *paths, uint64_t rights)
{
	int r = 0;
	for (; *paths && r >= 0; paths++)
		r = grant_if_there(ruleset, *paths, rights);
	return r;
}

static int grant_without_mounts(const struct spec *spec, const struct ruleset *ruleset)
{
	int r = grant_each(ruleset, host_tmp_folders, FS_WRITE);
	r = r < 0 ? r : grant_each(ruleset, plan_devices, FS_USE_FILE);
	r = r < 0 ? r : grant_each(ruleset, plan_host_terminals, FS_USE_FILE);
	r = r < 0 ? r : grant_if_there(ruleset, "/proc", FS_USE_FILE);
	vec_foreach(mount, &spec->mounts)
		if (r >= 0 && mount->kind != MOUNT_COPY && mount->kind != MOUNT_TEXT)
			r = grant_if_there(ruleset, mount->path, mount->rights);
	return r;
}

int ruleset_grant_host(const struct spec *spec, const struct ruleset *ruleset)
{
	if (ruleset->fd < 0)
		return 0;
	int r = read_allowlist_grant(spec, ruleset);
	vec_foreach(path, &spec->read_allowed)
		r = r < 0 ? r : grant_if_there(ruleset, *path, FS_READ);
	vec_foreach(path, &spec->sockets)
		r = r < 0 ? r : grant_if_there(ruleset, *path, FS_RESOLVE_UNIX);
	for (int fd = 0; fd <= STDERR_FILENO && r >= 0; fd++)
		r = grant_stream(ruleset, fd);
	return r < 0 || spec->layers.namespaces ? r : grant_without_mounts(spec, ruleset);
}
