/* Each part is written and read by a pair of functions, which list its fields in the same order. */
#include "spec/spec_wire.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "spec/policy_wire.h"
#include "spec/sealed.h"
#include "spec/wire.h"

static void write_layers(const struct layers *layers, struct buf *out)
{
	buf_add_number(out, layers->namespaces, 1);
	buf_add_number(out, layers->network, 1);
	buf_add_number(out, layers->seccomp, 1);
	buf_add_number(out, (uint64_t)layers->landlock_abi, 1);
	buf_add_number(out, layers->guard, 1);
}

static void read_layers(struct reader *reader, struct layers *layers)
{
	layers->namespaces = reader_bool(reader);
	layers->network = reader_bool(reader);
	layers->seccomp = reader_bool(reader);
	layers->landlock_abi = reader_u8(reader);
	layers->guard = reader_bool(reader);
}

static void write_mount(const struct spec_mount *mount, struct buf *out)
{
	buf_add_number(out, mount->kind, 1);
	buf_add_cstr(out, mount->path);
	buf_add_number(out, mount->type, sizeof(uint16_t));
	buf_add_cstr(out, mount->source);
	wire_write_count(mount->text.len, out);
	buf_add(out, mount->text.data, mount->text.len);
	buf_add_number(out, mount->rights, sizeof(uint64_t));
	buf_add_number(out, mount->in_own_folder, 1);
	buf_add_number(out, mount->in_overlay, 1);
	buf_add_number(out, mount->has_inner, 1);
	buf_add_number(out, mount->looks_absent, 1);
	buf_add_number(out, mount->is_watched, 1);
	buf_add_number(out, mount->is_scratch, 1);
	buf_add_number(out, mount->is_part, 1);
	buf_add_number(out, mount->hides_host, 1);
}

static bool needs_source(enum mount_kind kind)
{
	return kind == MOUNT_SYMLINK || kind == MOUNT_STORED || kind == MOUNT_CACHE ||
	       kind == MOUNT_CACHE_PARENT || kind == MOUNT_OVERLAY;
}

static void read_mount(struct reader *reader, struct spec_mount *mount)
{
	mount->kind = (enum mount_kind)reader_up_to(reader, 1, MOUNT_TEXT);
	mount->path = str_copy(reader_path(reader));
	mount->type = reader_u16(reader);
	mount->source = wire_read_optional(reader);
	const struct reader text = reader_part(reader, reader_u32(reader));
	if (text.left)
		buf_add(&mount->text, text.at, text.left);
	mount->rights = reader_number(reader, sizeof(uint64_t));
	mount->in_own_folder = reader_bool(reader);
	mount->in_overlay = reader_bool(reader);
	mount->has_inner = reader_bool(reader);
	mount->looks_absent = reader_bool(reader);
	mount->is_watched = reader_bool(reader);
	mount->is_scratch = reader_bool(reader);
	mount->is_part = reader_bool(reader);
	mount->hides_host = reader_bool(reader);
	if (needs_source(mount->kind) && !mount->source)
		reader_fail(reader);
}

/* Looking up a path relies on the order, and the order tells which mount lies around which. */
static void read_mounts(struct reader *reader, struct spec *spec)
{
	const size_t count = wire_read_count(reader);
	spec->mounts.items = mem_zeroed(count, sizeof(*spec->mounts.items));
	while (spec->mounts.len < count && !reader->failed) {
		struct spec_mount *mount = &spec->mounts.items[spec->mounts.len];
		read_mount(reader, mount);
		mount->parent = spec_mount_at(spec, mount->path);
		if ((spec->mounts.len && path_compare(mount[-1].path, mount->path) >= 0) ||
		    ((mount->in_own_folder || mount->is_part) && !mount->parent) ||
		    (mount->kind == MOUNT_OVERLAY &&
		     !path_within(mount->path, spec->policy->places.root)))
			reader_fail(reader);
		spec->mounts.len++;
	}
}

static void write_zones(const struct spec *spec, struct buf *out)
{
	wire_write_count(spec->zones.len, out);
	vec_foreach(zone, &spec->zones) {
		buf_add_cstr(out, zone->path);
		buf_add_number(out, zone->relay, 1);
	}
}

static void read_zones(struct reader *reader, struct spec *spec)
{
	const size_t count = wire_read_count(reader);
	spec->zones.items = mem_zeroed(count, sizeof(*spec->zones.items));
	while (spec->zones.len < count && !reader->failed) {
		struct zone *zone = &spec->zones.items[spec->zones.len];
		zone->path = str_copy(reader_path(reader));
		zone->relay = reader_bool(reader);
		zone->parent = spec_zone_at(spec, zone->path);
		if (spec->zones.len && path_compare(zone[-1].path, zone->path) >= 0)
			reader_fail(reader);
		spec->zones.len++;
	}
}

static void write_git(const struct spec *spec, struct buf *out)
{
	wire_write_list(&spec->projects, out);
	wire_write_list(&spec->work_trees, out);
	wire_write_list(&spec->git_dirs, out);
	wire_write_list(&spec->hook_folders, out);
	wire_write_count(spec->relative_hooks.len, out);
	vec_foreach(hooks, &spec->relative_hooks) {
		buf_add_cstr(out, hooks->common_dir);
		buf_add_cstr(out, hooks->tail);
	}
}

static void read_git(struct reader *reader, struct spec *spec)
{
	wire_read_list(reader, reader_path, &spec->projects);
	wire_read_list(reader, reader_path, &spec->work_trees);
	wire_read_list(reader, reader_path, &spec->git_dirs);
	wire_read_list(reader, reader_path, &spec->hook_folders);
	for (size_t left = wire_read_count(reader); left; left--) {
		struct relative_hooks hooks;
		hooks.common_dir = str_copy(reader_path(reader));
		hooks.tail = str_copy(reader_path(reader));
		vec_push(&spec->relative_hooks, hooks);
	}
}

static void write_run(const struct spec_run *run, struct buf *out)
{
	buf_add_cstr(out, run->program);
	wire_write_list(&run->argv, out);
	buf_add(out, &run->signal_mask, sizeof(run->signal_mask));
	buf_add_number(out, run->ignores_children, 1);
	buf_add_number(out, run->umask, sizeof(uint16_t));
	buf_add_number(out, run->has_terminal, 1);
	buf_add_number(out, run->takes_terminal, 1);
	buf_add_cstr(out, run->store_dir);
	buf_add_cstr(out, run->slot_dir);
	pending_view_write(&run->pending, out);
	buf_add_cstr(out, run->pending_layer);
	buf_add_number(out, run->undo, 1);
	wire_write_count(run->sockets.len, out);
	vec_foreach(socket, &run->sockets) {
		buf_add_cstr(out, socket->path);
		buf_add_number(out, socket->inode, sizeof(uint64_t));
	}
}

static void read_run(struct reader *reader, struct spec_run *run)
{
	run->program = str_copy(reader_cstr(reader));
	wire_read_list(reader, reader_cstr, &run->argv);
	const struct reader mask = reader_part(reader, sizeof(run->signal_mask));
	memcpy(&run->signal_mask, mask.at, mask.left);
	run->ignores_children = reader_bool(reader);
	run->umask = (mode_t)reader_up_to(reader, sizeof(uint16_t), ACCESSPERMS);
	run->has_terminal = reader_bool(reader);
	run->takes_terminal = reader_bool(reader);
	run->store_dir = str_copy(reader_cstr(reader));
	run->slot_dir = wire_read_optional(reader);
	pending_view_read(reader, &run->pending);
	run->pending_layer = wire_read_optional(reader);
	run->undo = (enum undo_mode)reader_up_to(reader, 1, UNDO_STRICT);
	for (size_t left = wire_read_count(reader); left; left--) {
		struct known_socket socket;
		socket.path = str_copy(reader_path(reader));
		socket.inode = reader_number(reader, sizeof(uint64_t));
		vec_push(&run->sockets, socket);
	}
	if (!run->argv.len)
		reader_fail(reader);
}

static bool init_needs(enum key key)
{
	/* An upstream proxy, a program's arguments and an assignment can each hold a secret. */
	const bool may_be_secret = key == KEY_UPSTREAM || key == KEY_COMMAND || key == KEY_SET ||
				   key == KEY_CREDENTIAL_COMMAND;
	return !may_be_secret && !key_judges_variables(key);
}

int spec_write(const struct spec *spec, struct buf *out)
{
	sealed_begin(out);
	const int r = policy_write(spec->policy, init_needs, true, out);
	write_layers(&spec->layers, out);
	buf_add_cstr(out, spec->session_dir);
	wire_write_count(spec->mounts.len, out);
	vec_foreach(mount, &spec->mounts)
		write_mount(mount, out);
	buf_add_number(out, spec->withheld_rights, sizeof(uint64_t));
	write_zones(spec, out);
	buf_add_number(out, spec->guard_reads, 1);
	write_git(spec, out);
	wire_write_list(&spec->environment, out);
	wire_write_list(&spec->withheld_variables, out);
	buf_add_number(out, spec->cwd_from_sandbox, 1);
	write_run(&spec->run, out);
	sealed_end(out);
	return r;
}

int spec_read(const void *data, size_t len, struct spec *spec)
{
	struct reader reader = sealed_open(data, len);
	*spec = (struct spec){ .policy = policy_read(&reader) };
	read_layers(&reader, &spec->layers);
	spec->session_dir = wire_read_optional(&reader);
	read_mounts(&reader, spec);
	spec->withheld_rights = reader_number(&reader, sizeof(uint64_t));
	read_zones(&reader, spec);
	spec->guard_reads = reader_bool(&reader);
	read_git(&reader, spec);
	wire_read_list(&reader, reader_cstr, &spec->environment);
	wire_read_list(&reader, reader_cstr, &spec->withheld_variables);
	spec->cwd_from_sandbox = reader_bool(&reader);
	read_run(&reader, &spec->run);
	return reader.failed || reader.left ? -EBADMSG : 0;
}
