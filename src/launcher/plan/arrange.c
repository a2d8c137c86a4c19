/* The last step: sorts the mounts, outermost first, and keeps those that make a difference. */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/steps.h"

enum {
	MAX_MOUNTS = 90000, /* the kernel allows 100,000, those of the host included */
	NARROWED_PRECEDENCE = 12,
};

/* Of two mounts on one path, only the one with the higher number is made. */
/* clang-format off */
static const uint8_t mount_precedence[] = {
	[MOUNT_TEXT]         = 18, /* a stand-in or filtered settings replace the file's mask */
	[MOUNT_MASK]         = 17, /* a secret stays closed, whatever else would show it */
	[MOUNT_COPY]         = 16, /* changes stay private, even if a write rule names the file too */
	[MOUNT_PTS]          = 15, /* "device = /dev/pts" must not bring in the host's terminals */
	[MOUNT_PROC]         = 14, /* no rule brings in the host's processes */
	[MOUNT_DEVICE]       = 13, /* a read-only mount would not let the device be opened */
	/* NARROWED_PRECEDENCE: a rule opens some names in a protected folder; the guard picks them */
	[MOUNT_PROTECTED]    = 11, /* it is added only where no rule lifts the protection */
	[MOUNT_OVERLAY]      = 10, /* an ephemeral root stays so, even if a write rule names it */
	[MOUNT_WRITABLE]     = 9,  /* a write rule asks for the host's folder, not for a private one */
	[MOUNT_IMMOVABLE]    = 8,  /* needless where a writable mount keeps the folder in place */
	[MOUNT_CACHE]        = 7,  /* shows the host's content, which the next two do not */
	[MOUNT_STORED]       = 6,  /* outlasts the command, which a private folder does not */
	[MOUNT_PRIVATE]      = 5,  /* writable, which an empty folder is not */
	[MOUNT_EMPTY]        = 4,  /* "read = /run" must not uncover the host's sockets */
	[MOUNT_SYMLINK]      = 3,  /* only recreates what a hidden folder has covered */
	[MOUNT_CACHE_PARENT] = 2,  /* shows what the next one does, and has room for caches */
	[MOUNT_READ_ONLY]    = 1,  /* the same as the host's tree below all mounts */
};
/* clang-format on */

static int precedence(const struct spec_mount *mount)
{
	return mount->partly_writable ? NARROWED_PRECEDENCE : mount_precedence[mount->kind];
}

static int compare(const void *left, const void *right)
{
	const struct spec_mount *a = left;
	const struct spec_mount *b = right;
	const int order = path_compare(a->path, b->path);
	const int rank = order ? order : precedence(b) - precedence(a);
	/*
	 * A person's cache rule for a tool's folder changes nothing, unless it uncovers the host's.
	 */
	if (rank || a->kind != MOUNT_CACHE || a->hides_host != b->hides_host)
		return rank ? rank : a->hides_host - b->hides_host;
	return (a->rule->key == KEY_CACHE) - (b->rule->key == KEY_CACHE);
}

static int compare_paths(const void *left, const void *right)
{
	return path_compare(*(char *const *)left, *(char *const *)right);
}

/*
 * A device cannot be made read-only, so deny-write removes it. The standard devices such as
 * /dev/null go only if the rule names something in /dev.
 */
static bool is_device_denied(const struct plan *plan, const struct spec_mount *mount)
{
	const enum access access = S_ISSOCK(mount->type) ? ACCESS_READ : ACCESS_WRITE;
	const struct decision decision = plan_decide(plan, access, mount->path, mount->type);
	return decision.cause == CAUSE_DENIED &&
	       (mount->rule || path_within(decision.rule->pattern.base, "/dev"));
}

/*
 * Checks a mount that opens something against the finished policy. A writable one that the policy
 * refuses becomes read-only or empty. Returns false if the mount must go.
 */
static bool policy_permits(const struct plan *plan, struct spec_mount *mount)
{
	if (mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_PTS)
		return !is_device_denied(plan, mount);
	if (mount->kind == MOUNT_READ_ONLY || mount->kind == MOUNT_TEXT) {
		const struct decision read =
			plan_decide(plan, ACCESS_READ, mount->path, mount->type);
		if (mount->kind == MOUNT_TEXT)
			return read.cause != CAUSE_DENIED;
		return read.allowed || (read.cause != CAUSE_DENIED && read.cause != CAUSE_MASKED) ||
		       strv_has(&plan->spec.sockets, mount->path);
	}
	if (mount->kind == MOUNT_PROTECTED && plan->spec.layers.guard &&
	    spec_is_ephemeral(&plan->spec, mount->path)) {
		/* git may change it in the overlay, and "session apply" sends that to review. */
		const struct decision write =
			plan_decide(plan, ACCESS_WRITE, mount->path, mount->type);
		return !decision_can_wait(plan->policy, &write);
	}
	if (!mount_changes_project(mount) && !mount_is_disposable(mount))
		return true;

	const struct decision write = plan_decide(plan, ACCESS_WRITE, mount->path, mount->type);
	if (write.allowed || write.cause == CAUSE_GIT_CONFIG)
		return true;
	if (mount->partly_writable)
		return write.cause != CAUSE_DENIED && write.cause != CAUSE_MASKED;
	if (mount->kind == MOUNT_PRIVATE)
		mount->kind = MOUNT_EMPTY;
	else if (mount->kind == MOUNT_WRITABLE || mount->kind == MOUNT_OVERLAY)
		mount->kind = MOUNT_READ_ONLY;
	else
		return false;
	return policy_permits(plan, mount);
}

/* What the mounts around a path have made of it. */
struct surroundings {
	struct spec_mount *parent; /* NULL for the host's read-only tree */
	bool shows_host;
	bool writable;
	bool layered;
};

/*
 * An overlay may miss the host's changes, and no socket can be reached through it. So a project or
 * a granted folder is shown as it is, unless it needs the overlay's stubs. A cache stays writable.
 */
static bool uncovers_host(const struct plan *plan, const struct spec_mount *mount,
			  const struct spec_mount *overlay)
{
	if (overlay->hides_host || strv_has(&plan->spec.sockets, mount->path))
		return true;
	if (mount->kind == MOUNT_SYMLINK || !S_ISDIR(mount->type))
		return false;
	if (overlay->kind == MOUNT_CACHE)
		return strv_has(&plan->spec.projects, mount->path) ||
		       strv_has(&plan->spec.git_dirs, mount->path);
	return !plan_needs_overlay_at(plan, mount->path);
}

static bool makes_difference(const struct plan *plan, const struct spec_mount *mount,
			     const struct surroundings *around)
{
	const struct spec_mount *parent = around->parent;
	switch (mount->kind) {
	case MOUNT_READ_ONLY:
	case MOUNT_SYMLINK:
		if (parent && (parent->kind == MOUNT_CACHE || parent->kind == MOUNT_CACHE_PARENT))
			return uncovers_host(plan, mount, parent);
		return parent && mount_is_own_folder(parent);
	case MOUNT_CACHE_PARENT:
		if (str_equal(mount->path, plan->policy->places.home))
			return !parent || parent->kind != MOUNT_MASK;
		return around->shows_host && !around->layered && !around->writable;
	case MOUNT_PROTECTED:
		return around->writable && around->shows_host;
	case MOUNT_IMMOVABLE:
		return parent && (mount_changes_project(parent) || parent->kind == MOUNT_IMMOVABLE);
	case MOUNT_WRITABLE:
		return !parent ||
		       !(mount_changes_project(parent) || parent->kind == MOUNT_IMMOVABLE);
	case MOUNT_CACHE:
		return !parent || parent->kind != MOUNT_CACHE ||
		       parent->hides_host > mount->hides_host;
	case MOUNT_MASK:
		return around->shows_host;
	case MOUNT_TEXT:
		/*
		 * A stand-in needs the host's file to be visible. A file of cordon's own may be
		 * new.
		 */
		if (parent && parent->kind == MOUNT_MASK)
			return mount->rule && (mount->rule->key == KEY_STORE_SETTINGS ||
					       mount->rule->key == KEY_MIXED);
		return around->shows_host || (!mount->rule && parent->kind == MOUNT_EMPTY);
	default:
		return true;
	}
}

static struct surroundings inside(struct spec_mount *mount, const struct surroundings *around)
{
	const bool self_bound = mount->kind == MOUNT_PROTECTED || mount->kind == MOUNT_IMMOVABLE;
	return (struct surroundings){
		.parent = mount,
		.shows_host = !mount_is_own_folder(mount) && mount->kind != MOUNT_STORED &&
			      !mount->hides_host,
		.writable = mount_changes_project(mount) || mount->kind == MOUNT_CACHE ||
			    mount->kind == MOUNT_IMMOVABLE || mount->kind == MOUNT_PROC,
		.layered = mount->kind == MOUNT_CACHE || mount->kind == MOUNT_CACHE_PARENT ||
			   mount->kind == MOUNT_OVERLAY || (self_bound && around->layered),
	};
}

/*
 * Below an ephemeral root, no write may reach the host's files. So a writable folder inside a
 * protected one is taken from the overlay.
 */
static void keep_in_overlay(struct spec_mount *mount, const struct plan *plan)
{
	if (plan->policy->settings.project == PROJECT_EPHEMERAL && mount->kind == MOUNT_WRITABLE &&
	    path_within(mount->path, plan->policy->places.root))
		mount->kind = MOUNT_OVERLAY;
}

/*
 * A path that a command may make gets a mount point only where the sandbox sees the host's folder.
 */
static bool lacks_mount_point(struct plan *plan, const struct spec_mount *mount,
			      const struct surroundings *around)
{
	if (mount->kind != MOUNT_WRITABLE || mount->type ||
	    (around->shows_host && !(around->parent && mount_is_disposable(around->parent))))
		return false;
	plan_warn_missing(plan, mount->rule, -ENOENT);
	return true;
}

static void prune(struct plan *plan)
{
	struct VEC(struct surroundings) stack = { 0 };
	vec_push(&stack, (struct surroundings){ .shows_host = true });
	size_t kept = 0;
	for (size_t i = 0; i < plan->spec.mounts.len; i++) {
		struct spec_mount mount = plan->spec.mounts.items[i];
		struct surroundings *around = &stack.items[stack.len - 1];
		for (; around->parent && !path_within(mount.path, around->parent->path); around--)
			stack.len--;

		const bool taken = around->parent && str_equal(mount.path, around->parent->path);
		/* A narrowed folder that is also granted whole is not narrowed. */
		if (taken && mount_changes_project(&mount) && !mount.partly_writable)
			around->parent->partly_writable = false;
		if (taken || !makes_difference(plan, &mount, around) ||
		    lacks_mount_point(plan, &mount, around)) {
			spec_mount_free(&mount);
			continue;
		}
		keep_in_overlay(&mount, plan);
		mount.has_inner = false;
		mount.parent = around->parent;
		mount.in_own_folder = around->parent && (mount_is_own_folder(around->parent) ||
							 around->parent->kind == MOUNT_STORED);
		mount.in_overlay = around->layered;
		if (around->parent)
			around->parent->has_inner = true;
		plan->spec.mounts.items[kept] = mount;
		const struct surroundings next = inside(&plan->spec.mounts.items[kept++], around);
		vec_push(&stack, next);
	}
	plan->spec.mounts.len = kept;
	free(stack.items);
}

static void sort_and_prune(struct plan *plan)
{
	if (plan->spec.mounts.len)
		qsort(plan->spec.mounts.items, plan->spec.mounts.len,
		      sizeof(*plan->spec.mounts.items), compare);
	prune(plan);
}

/*
 * Without the guard, a command could rename the folder around a protected path and create the path
 * anew. A mount point cannot be renamed, so each such folder becomes one.
 */
static void pin_parents(struct plan *plan)
{
	auto_strv struct strv parents = { 0 };
	vec_foreach(mount, &plan->spec.mounts) {
		char *dir = path_parent(mount->path);
		const struct spec_mount *outer = spec_mount_at(&plan->spec, dir);
		for (; outer && mount_changes_project(outer) && path_below(dir, outer->path);
		     dir = path_parent(dir))
			strv_take(&parents, dir);
		free(dir);
	}
	vec_foreach(dir, &parents)
		plan_add(plan, MOUNT_IMMOVABLE, *dir, S_IFDIR, NULL);
	sort_and_prune(plan);
}

static int check_root(const struct plan *plan, struct error *err)
{
	const char *root = plan->policy->places.root;
	const struct spec_mount *mount = spec_mount_at(&plan->spec, root);
	/* The rule is asked, not the mounts: below /tmp its mask is dropped as needless. */
	const struct decision read = plan_decide(plan, ACCESS_READ, root, S_IFDIR);
	if (read.cause == CAUSE_DENIED) {
		auto_free char *origin = rule_origin(plan->policy, read.rule);
		return error_set(err, -EACCES,
				 "%s: deny-read = %s: %s lies in the masked folder; narrow the "
				 "rule, or use outside = system to hide all but the project",
				 origin, read.rule->value, root);
	}
	if (mount && mount->kind == MOUNT_MASK)
		return error_set(err, -EACCES,
				 "%s lies in the masked folder %s; work elsewhere, or "
				 "name another --root",
				 root, mount->path);
	mount = spec_mount_at(&plan->spec, "/");
	if (mount && mount->kind != MOUNT_EMPTY && mount->kind != MOUNT_WRITABLE)
		return error_set(err, -EINVAL,
				 "/ cannot be masked or made an overlay; name a folder");
	if (plan->spec.mounts.len > MAX_MOUNTS)
		return error_set(
			err, -E2BIG,
			"the rules match %zu separate paths, and the limit is %d; name their "
			"folders instead",
			plan->spec.mounts.len, MAX_MOUNTS);
	return 0;
}

int plan_arrange(struct plan *plan, struct error *err)
{
	size_t kept = 0;
	vec_foreach(mount, &plan->spec.mounts) {
		if (policy_permits(plan, mount))
			plan->spec.mounts.items[kept++] = *mount;
		else
			spec_mount_free(mount);
	}
	plan->spec.mounts.len = kept;

	sort_and_prune(plan);
	if (!plan->spec.layers.guard)
		pin_parents(plan);
	if (plan->spec.read_denied.len)
		qsort(plan->spec.read_denied.items, plan->spec.read_denied.len, sizeof(char *),
		      compare_paths);
	plan_layer_caches(plan);
	if (plan->spec.layers.guard)
		plan_find_zones(plan);
	return check_root(plan, err);
}
