#include "launcher/gateway/gateway_handle.h"

#include <poll.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/process.h"
#include "base/spawn.h"
#include "gateway/protocol.h"
#include "proxy/control.h"
#include "spec/policy_wire.h"
#include "spec/sealed.h"

int gateway_handle_start(struct gateway_handle *handle, int event_fd, bool lenient)
{
	int pair[2];
	int r = message_pair(pair);
	if (r < 0)
		return r;
	auto_close int for_proxy = pair[0];
	auto_close int for_gateway = pair[1];
	int fd;
	const pid_t pid = spawn_self("cordon gateway", false, &fd);
	if (pid < 0)
		return pid;
	handle->pid = pid;
	handle->control = channel_of(fd, CHANNEL_CLIENT, gateway_rules);
	const uint8_t body = lenient;
	const int fds[GATEWAY_FD_COUNT] = {
		[GATEWAY_FD_EVENTS] = event_fd, [GATEWAY_FD_HANDOVER] = for_gateway
	};
	r = control_limit_waits(fd);
	if (r == 0)
		r = channel_send(&handle->control, GATEWAY_ATTACH, &body, 1, fds, ARRAY_LEN(fds));
	return r < 0 ? r : fd_take(&for_proxy);
}

static int pass_sources(struct gateway_handle *handle)
{
	int r = 0;
	vec_foreach(fd, &handle->source_fds) {
		if (r == 0 &&
		    (r = channel_send(&handle->control, GATEWAY_SOURCE, NULL, 0, fd, 1)) == 0)
			r = channel_receive(&handle->control, 0);
		fd_close(fd);
	}
	handle->source_fds.len = 0;
	return r;
}

int gateway_handle_configure(struct gateway_handle *handle, const struct policy *policy)
{
	struct policy needed = { .places.root = policy->places.root };
	memcpy(needed.rules, policy->rules, sizeof(needed.rules));
	auto_buf struct buf spec = { 0 };
	sealed_begin(&spec);
	(void)policy_write(&needed, gateway_needs, false, &spec); /* only a fact can fail */
	sealed_end(&spec);
	int r = pass_sources(handle); /* first, since a new gateway is busy after its policy */
	if (r == 0)
		r = channel_send(&handle->control, GATEWAY_CONFIGURE, spec.data, spec.len, NULL, 0);
	return r < 0 ? r : channel_receive(&handle->control, 0);
}

int gateway_handle_add_source(struct gateway_handle *handle, int fd)
{
	size_t kept = 0;
	vec_foreach(old, &handle->source_fds) {
		const bool has_ended = poll(&(struct pollfd){ .fd = *old }, 1, 0) > 0;
		if (has_ended)
			fd_close(old);
		else
			handle->source_fds.items[kept++] = *old;
	}
	handle->source_fds.len = kept;
	vec_push(&handle->source_fds, fd);
	return handle->pid ? pass_sources(handle) : 0;
}

void gateway_handle_kill(struct gateway_handle *handle)
{
	if (!handle->pid)
		return;
	kill(handle->pid, SIGKILL);
	channel_close(&handle->control);
	(void)process_wait(handle->pid);
	handle->pid = 0;
}

void gateway_handle_free(struct gateway_handle *handle)
{
	gateway_handle_kill(handle);
	vec_foreach(fd, &handle->source_fds)
		fd_close(fd);
	free(handle->source_fds.items);
}
