#include "launcher/network/host_listeners.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/util/resolve.h"

enum {
	MAX_TABLE_LEN = 64 << 20,
	NAME_FIELD = 7, /* in /proc/net/unix, from 0; it is the last, and may hold spaces */
};

static const char *field_of(const char *line, int field)
{
	for (line += strspn(line, " "); field > 0; field--) {
		line += strcspn(line, " ");
		line += strspn(line, " ");
	}
	return line;
}

bool host_listens_on_port(struct host_listeners *listeners, uint16_t port)
{
	if (!listeners->has_ports)
		host_tcp_listeners(&listeners->ports);
	listeners->has_ports = true;
	return tcp_listeners_have(&listeners->ports, port);
}

int host_socket_names(struct strv *names)
{
	auto_buf struct buf text = { 0 };
	const int r = file_read(AT_FDCWD, "/proc/net/unix", MAX_TABLE_LEN, &text);
	char *lines = text.data;
	(void)strsep(&lines, "\n"); /* the heading */
	for (char *line; (line = strsep(&lines, "\n"));)
		if (*field_of(line, NAME_FIELD))
			strv_add_unique(names, field_of(line, NAME_FIELD));
	return r;
}

static bool is_same_socket(const char *bound, const char *name)
{
	if (*bound == '@' || *name == '@')
		return str_equal(bound, name);
	if (!str_equal(path_name(bound), path_name(name)))
		return false;
	if (*bound != '/') /* the table does not say where a relative path starts */
		return true;
	auto_resolved struct resolved found = path_resolve(bound);
	return str_equal(found.path, name);
}

bool host_listens_on_socket(struct host_listeners *listeners, const char *name)
{
	if (!listeners->has_sockets)
		(void)host_socket_names(&listeners->sockets);
	listeners->has_sockets = true;
	vec_foreach(bound, &listeners->sockets)
		if (is_same_socket(*bound, name))
			return true;
	return false;
}

void host_listeners_free(struct host_listeners *listeners)
{
	free(listeners->ports.items);
	strv_free(&listeners->sockets);
}
