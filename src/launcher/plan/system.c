/* The folders that every sandbox has of its own, and what must stay visible among them. */
#include <ctype.h>

#include "base/cleanup.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/steps.h"
#include "launcher/profile/expand.h"
#include "launcher/session/host_tmp.h"

const char *const plan_devices[] = {
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", NULL,
};

const char *const plan_host_terminals[] = { "/dev/ptmx", "/dev/pts", NULL };

static const char *const device_links[][2] = {
	{ "/dev/fd", "/proc/self/fd" },	      { "/dev/stdin", "/proc/self/fd/0" },
	{ "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
	{ "/dev/ptmx", "pts/ptmx" },
};

/* Root reads these without any capability. */
static const char *const kernel_views[] = { "/sys/kernel/debug", "/sys/kernel/tracing" };

static void add_hidden(struct plan *plan, const char *path)
{
	plan_add(plan, MOUNT_EMPTY, path, S_IFDIR, NULL);
	policy_add_fact(plan->policy, FACT_HIDDEN, path, NULL);
}

static void add_private(struct plan *plan, const char *path, const char *name_in_session)
{
	plan_add(plan, MOUNT_PRIVATE, path, S_IFDIR, NULL)->source =
		name_in_session ? str_copy(name_in_session) : NULL;
	policy_add_fact(plan->policy, FACT_PRIVATE, path, NULL);
}

static void add_private_if_there(struct plan *plan, const char *path, const char *name_in_session)
{
	auto_resolved struct resolved found = path_resolve(path);
	plan_keep_links(plan, &found);
	if (found.type == S_IFDIR)
		add_private(plan, found.path, name_in_session);
}

/*
 * Root owns the entries of /proc that are not processes, and needs no capability to write them or
 * change their modes for the whole host. So for root each of them is made read-only.
 */
static int add_proc(struct plan *plan)
{
	plan_add(plan, MOUNT_PROC, "/proc", S_IFDIR, NULL);
	plan_read_only(plan, "/proc/sys", S_IFDIR, NULL);
	struct stat st;
	if (stat("/proc/sys", &st) == 0 && st.st_uid != geteuid())
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(kernel_views); i++)
		plan_mask(plan, kernel_views[i], S_IFDIR, NULL);
	auto_dir struct dir dir = dir_open(AT_FDCWD, "/proc", 0);
	while (dir_next(&dir)) {
		if (dir.type == S_IFLNK || isdigit((uint8_t)dir.name[0]))
			continue;
		auto_free char *path = path_join("/proc", dir.name);
		plan_read_only(plan, path, dir.type == S_IFDIR ? S_IFDIR : S_IFREG, NULL);
	}
	return dir.error;
}

/* The caller's terminal is not in the new /dev/pts; ttyname() finds it as /dev/console. */
static void add_console(struct plan *plan)
{
	char name[64];
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (ttyname_r(fd, name, sizeof(name)) == 0) {
			plan_add(plan, MOUNT_DEVICE, "/dev/console", S_IFCHR, NULL)->source =
				str_copy(name);
			return;
		}
	}
}

static void add_dev(struct plan *plan)
{
	add_hidden(plan, "/dev");
	for (const char *const *device = plan_devices; *device; device++) {
		plan_add(plan, MOUNT_DEVICE, *device, S_IFCHR, NULL);
		policy_add_fact(plan->policy, FACT_PRIVATE, *device, NULL);
	}
	for (size_t i = 0; i < ARRAY_LEN(device_links); i++)
		plan_add(plan, MOUNT_SYMLINK, device_links[i][0], S_IFLNK, NULL)->source =
			str_copy(device_links[i][1]);
	plan_add(plan, MOUNT_PTS, "/dev/pts", S_IFDIR, NULL);
	policy_add_fact(plan->policy, FACT_PRIVATE, "/dev/pts", NULL);
	add_private(plan, "/dev/shm", NULL);
	add_console(plan);
}

/*
 * Gives the command an empty XDG_RUNTIME_DIR, since the host's is full of sockets. It keeps its
 * path, unless that would hide the home folder or lies in the project.
 */
static void add_runtime_dir(struct plan *plan)
{
	const struct places *places = &plan->policy->places;
	const char *given = environment_get(plan->given_environment, "XDG_RUNTIME_DIR");
	auto_resolved struct resolved found = path_resolve(given && *given == '/' ? given : "/");
	const bool usable = found.type == S_IFDIR && !path_within(places->home, found.path) &&
			    !path_within(found.path, places->root) && !str_equal(found.path, "/") &&
			    !str_equal(found.path, "/run") && !path_within(found.path, "/tmp");
	auto_free char *usual = str_format("/run/user/%u", geteuid());
	/* gpg looks for its agent in the usual folder if there is one, so inside must agree. */
	const char *path = usable		      ? found.path
			   : access(usual, F_OK) == 0 ? usual
						      : SANDBOX_OWN_DIR "/runtime";
	add_private(plan, path, "runtime");
	plan_setenv(plan, "XDG_RUNTIME_DIR", path);
	/* Chromium's own folder is masked, and even a headless one does not start without any. */
	if (!plan_getenv(plan, "CHROME_CONFIG_HOME"))
		plan_setenv(plan, "CHROME_CONFIG_HOME", path);
}

static bool is_replaced(const struct plan *plan, const char *path)
{
	vec_foreach(mount, &plan->spec.mounts)
		if ((mount->kind == MOUNT_EMPTY || mount->kind == MOUNT_PRIVATE) &&
		    !str_equal(mount->path, "/") && path_below(path, mount->path))
			return true;
	return false;
}

/* Keeps a path visible that lies in, or leads through, a folder that the sandbox replaces. */
static void keep_visible(struct plan *plan, const char *path)
{
	auto_resolved struct resolved found = path_resolve(path);
	if (!found.type || sandbox_planted_link(&plan->writable_area, &found))
		return;
	if (!plan->policy->settings.outside_system || is_replaced(plan, path))
		plan_keep_links(plan, &found);
	if (!is_replaced(plan, found.path))
		return;
	plan_add(plan, MOUNT_READ_ONLY, found.path, found.type, NULL);
	policy_add_fact(plan->policy, FACT_REVEALED, found.path, NULL);
}

/* A program in PREFIX/bin may need PREFIX/lib, as npm does, so that is kept too. */
static void keep_programs_visible(struct plan *plan, const char *path)
{
	keep_visible(plan, path);
	auto_free char *prefix = path_parent(path);
	auto_free char *lib = path_join(prefix, "lib");
	if (str_equal(path_name(path), "bin") && is_replaced(plan, prefix))
		keep_visible(plan, lib);
}

static void keep_needed_paths_visible(struct plan *plan)
{
	const struct policy *policy = plan->policy;
	auto_strv struct strv folders = { 0 };
	strv_split(&folders, plan_getenv(plan, "PATH"), ':');
	/* The other folders are not looked up, since one may lie on a network mount that hangs. */
	vec_foreach(folder, &folders)
		if (is_replaced(plan, *folder) || path_below(*folder, "/var/run"))
			keep_programs_visible(plan, *folder);

	keep_visible(plan, "/run/current-system");
	keep_visible(plan, "/run/opengl-driver");
	if (!plan->spec.layers.network)
		keep_visible(plan, "/etc/resolv.conf");
	if (!policy->settings.outside_system && is_replaced(plan, policy->places.home))
		keep_visible(plan, policy->places.home);
	if (!plan->spec.cwd_from_sandbox && !path_within(policy->places.cwd, policy->places.root))
		keep_visible(plan, policy->places.cwd);
}

static void add_system_only(struct plan *plan)
{
	plan_add(plan, MOUNT_EMPTY, "/", S_IFDIR, NULL);
	auto_strv struct strv paths = { 0 };
	policy_foreach(rule, plan->policy, KEY_SYSTEM)
		glob_expand(rule->pattern.base, rule->pattern.glob, &paths);
	vec_foreach(path, &paths) {
		auto_resolved struct resolved found = path_resolve(*path);
		plan_keep_links(plan, &found);
		if (found.type && !is_replaced(plan, found.path))
			plan_add(plan, MOUNT_READ_ONLY, found.path, found.type, NULL);
	}
}

static void set_tmpdir(struct plan *plan, const char *dir)
{
	plan_setenv(plan, "TMPDIR", dir);
	static const char *const synonyms[] = { "TMP", "TEMP", "TEMPDIR", "TMPPREFIX" };
	for (size_t i = 0; i < ARRAY_LEN(synonyms); i++) {
		const char *value = plan_getenv(plan, synonyms[i]);
		if (value && *value == '/')
			plan_setenv(plan, synonyms[i],
				    str_equal(synonyms[i], "TMPPREFIX") ? NULL : dir);
	}
}

/*
 * The supervisor's ruleset grants the host's own folders and devices, and the decisions must agree.
 * A home in such a folder still stays closed to an agent's file tools.
 */
static void share_hosts_folders(struct plan *plan)
{
	for (const char *const *folder = host_tmp_folders; *folder; folder++)
		if (!path_within(plan->policy->places.home, *folder))
			policy_add_fact(plan->policy, FACT_PRIVATE, *folder, NULL);
	for (const char *const *device = plan_devices; *device; device++)
		policy_add_fact(plan->policy, FACT_PRIVATE, *device, NULL);
	for (const char *const *path = plan_host_terminals; *path; path++)
		policy_add_fact(plan->policy, FACT_PRIVATE, *path, NULL);
	auto_free char *own = plan->spec.session_dir ? host_tmp_of(plan->spec.session_dir) : NULL;
	if (own)
		policy_add_fact(plan->policy, FACT_PRIVATE, own, NULL);
	set_tmpdir(plan, own ? own : "/tmp");
}

int plan_add_system(struct plan *plan, struct error *err)
{
	if (!plan->spec.layers.namespaces) {
		share_hosts_folders(plan);
		return 0;
	}
	const int r = add_proc(plan);
	if (r < 0)
		return error_errno(err, r, "cannot list /proc");
	add_dev(plan);
	add_hidden(plan, "/run");
	plan_add(plan, MOUNT_EMPTY, SANDBOX_OWN_DIR, S_IFDIR, NULL);
	add_private_if_there(plan, "/tmp", "tmp");
	add_private_if_there(plan, "/var/tmp", "var-tmp");
	add_runtime_dir(plan);
	set_tmpdir(plan, "/tmp");

	if (plan->policy->settings.outside_system)
		add_system_only(plan);
	keep_needed_paths_visible(plan);
	if (plan->self)
		plan_reveal(plan, plan->self, S_IFREG, NULL);
	return 0;
}
