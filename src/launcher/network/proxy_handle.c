#include "launcher/network/proxy_handle.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/process.h"
#include "base/spawn.h"
#include "launcher/gateway/gateway_handle.h"
#include "launcher/network/initial_listeners.h"
#include "launcher/network/loopback.h"
#include "proxy/control.h"
#include "spec/event.h"

/* A policy, and what belongs to it. An update builds a new one before it gives up the old. */
struct network_config {
	const struct policy *policy;
	struct strv variables; /* those of the caller's that name an upstream proxy */
	struct message_fds inside;
	struct message_fds published;
	struct port_set ports; /* those of the published listeners */
};

struct proxy_handle {
	struct network_config config;
	int event_fd;
	int epoll_fd; /* watches the initial listeners, or the running proxy's control socket */
	int user_fd;
	int net_fd;
	struct channel control;
	struct gateway_handle gateway;
	pid_t pid;
	bool failed;
	bool stopped;
};

static int watch(const struct proxy_handle *handle, int operation, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };
	return or_errno(epoll_ctl(handle->epoll_fd, operation, fd, &event));
}

/* Both sets in one list, in the order of CONTROL_CONFIGURE. */
static struct message_fds all_listeners(const struct network_config *config)
{
	struct message_fds all = config->inside;
	for (size_t i = 0; i < config->published.len; i++)
		all.fds[all.len++] = config->published.fds[i];
	return all;
}

static int watch_listeners(const struct proxy_handle *handle, int operation)
{
	const struct message_fds all = all_listeners(&handle->config);
	int r = 0;
	for (size_t i = 0; i < all.len && r == 0; i++)
		r = watch(handle, operation, all.fds[i]);
	return r;
}

static void config_close(struct network_config *config)
{
	message_fds_close(&config->inside);
	message_fds_close(&config->published);
	strv_free(&config->variables);
}

static void close_listeners(struct proxy_handle *handle)
{
	if (!proxy_handle_running(handle))
		(void)watch_listeners(handle, EPOLL_CTL_DEL);
	config_close(&handle->config);
}

/* With the listeners closed, clients are refused at once and not left waiting. */
static void close_network(struct proxy_handle *handle, const char *what, const char *cause)
{
	auto_free char *text =
		str_format("the network proxy %s (%s); the network stays closed for this command",
			   what, cause);
	auto_buf struct buf packed = { 0 };
	event_pack(&packed, &(struct event){ .kind = EVENT_NOTE, .reason = text });
	/* This process may be the one that reads event_fd, so it must not wait for room. */
	(void)send(handle->event_fd, packed.data, packed.len, MSG_DONTWAIT | MSG_NOSIGNAL);
	close_listeners(handle);
	handle->failed = true;
}

/* Kills the proxy, and returns its wait status. */
static int reap(struct proxy_handle *handle)
{
	(void)watch(handle, EPOLL_CTL_DEL, handle->control.fd);
	kill(handle->pid, SIGKILL);
	channel_close(&handle->control);
	const int status = process_wait(handle->pid);
	handle->pid = 0;
	gateway_handle_kill(&handle->gateway);
	return status;
}

static void proxy_ended(struct proxy_handle *handle)
{
	const int status = reap(handle);
	if (handle->stopped && status <= 0)
		return;
	close_network(handle, "died",
		      status <= 0	    ? "for no known reason"
		      : WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
					    : strerror(WEXITSTATUS(status)));
}

/* Waits for CONTROL_DONE. A proxy that does not send it is killed: its policy may be outdated. */
static int request(struct proxy_handle *handle, enum control_message kind, const struct buf *body,
		   const struct message_fds *fds)
{
	int r = channel_send(&handle->control, (uint8_t)kind, body ? body->data : NULL,
			     body ? body->len : 0, fds ? fds->fds : NULL, fds ? fds->len : 0);
	if (r == 0)
		r = channel_receive(&handle->control, 0);
	if (r < 0)
		proxy_ended(handle);
	return r;
}

/* A gateway that once ran stays, since it may still carry connections. */
static int configure_gateway(struct proxy_handle *handle, const struct policy *policy)
{
	struct gateway_handle *gateway = &handle->gateway;
	int r = 0;
	if (!gateway->pid && policy_opening_rule(policy)) {
		auto_close int fd = gateway_handle_start(gateway, handle->event_fd,
							 policy->settings.strictness == STRICT_NO);
		r = fd < 0 ? fd : channel_send(&handle->control, CONTROL_GATEWAY, NULL, 0, &fd, 1);
	}
	if (r == 0 && gateway->pid)
		r = gateway_handle_configure(gateway, policy);
	if (r < 0)
		proxy_ended(handle);
	return r;
}

static int configure(struct proxy_handle *handle, const struct network_config *config)
{
	const int r = configure_gateway(handle, config->policy);
	if (r < 0)
		return r;
	auto_buf struct buf spec = { 0 };
	proxy_spec_write(config->policy, config->variables.items, &spec);
	auto_buf struct buf body = { 0 };
	buf_add_number(&body, config->inside.len, 1);
	buf_add(&body, spec.data, spec.len);
	const struct message_fds listeners = all_listeners(config);
	return request(handle, CONTROL_CONFIGURE, &body, &listeners);
}

static int spawn_proxy(struct proxy_handle *handle)
{
	int fd;
	const pid_t pid = spawn_self("cordon proxy", false, &fd);
	if (pid < 0)
		return pid;
	(void)watch_listeners(handle, EPOLL_CTL_DEL);
	handle->pid = pid;
	handle->control = channel_of(fd, CHANNEL_CLIENT, control_rules);
	if (control_limit_waits(fd) < 0)
		return -errno;
	const uint8_t lenient = handle->config.policy->settings.strictness == STRICT_NO;
	const int fds[CONTROL_FD_COUNT] = {
		[CONTROL_FD_EVENTS] = handle->event_fd,
		[CONTROL_FD_USER_NS] = handle->user_fd,
		[CONTROL_FD_NET_NS] = handle->net_fd,
	};
	const int r =
		channel_send(&handle->control, CONTROL_ATTACH, &lenient, 1, fds, ARRAY_LEN(fds));
	return r < 0 ? r : watch(handle, EPOLL_CTL_ADD, fd);
}

void proxy_handle_dispatch(struct proxy_handle *handle)
{
	struct epoll_event event;
	if (epoll_wait(handle->epoll_fd, &event, 1, 0) <= 0)
		return;
	if (proxy_handle_running(handle)) {
		proxy_ended(handle); /* it sends nothing unasked, so its socket has closed */
		return;
	}
	const int r = spawn_proxy(handle);
	if (r == 0) {
		(void)configure(handle, &handle->config);
		return;
	}
	if (proxy_handle_running(handle))
		reap(handle);
	close_network(handle, "cannot be started", strerror(-r));
}

/*
 * Does the part of a configuration that is on the host. A bad upstream in a profile is an error. A
 * bad one in the caller's variables may be meant for other tools, and fails only the connections
 * that would use it.
 */
static int config_open(const struct proxy_setup *setup, const struct message_fds *old_published,
		       struct network_config *config, struct error *err)
{
	config->policy = setup->policy;
	upstream_variables(setup->environment, &config->variables);
	auto_upstreams struct upstreams upstreams = { 0 };
	upstreams_read(setup->policy, NULL, &upstreams);
	if (upstreams.https.problem)
		return error_set(err, -EINVAL, "cannot use %s: %s", upstreams.https.source,
				 upstreams.https.problem);
	return initial_listeners_open_published(setup->policy, &setup->ports, old_published,
						&config->published, &config->ports, err);
}

int proxy_handle_new(const struct proxy_setup *setup, struct proxy_handle **out, struct error *err)
{
	struct proxy_handle *handle = mem_zeroed(1, sizeof(*handle));
	handle->user_fd = handle->net_fd = -1;
	handle->event_fd = setup->event_fd;
	handle->epoll_fd = or_errno(epoll_create1(EPOLL_CLOEXEC));
	const int r =
		handle->epoll_fd < 0
			? error_errno(err, handle->epoll_fd, "cannot prepare the network proxy")
			: config_open(setup, &(struct message_fds){ 0 }, &handle->config, err);
	if (r < 0)
		proxy_handle_free(handle);
	*out = r < 0 ? NULL : handle;
	return r;
}

struct port_set proxy_handle_published(const struct proxy_handle *handle)
{
	return handle->config.ports;
}

int proxy_handle_fd(const struct proxy_handle *handle)
{
	return handle->epoll_fd;
}

struct netns_job {
	const struct proxy_handle *handle;
	struct network_config *config;
	const struct upstreams *upstreams;
	struct failure *failure;
	bool is_update;
	int result;
};

static int run_netns_job(void *argument)
{
	struct netns_job *job = argument;
	const struct proxy_handle *handle = job->handle;
	const bool joined = setns(handle->user_fd, CLONE_NEWUSER) == 0 &&
			    setns(handle->net_fd, CLONE_NEWNET) == 0;
	int r = failure_of(job->failure, joined ? 0 : -errno, REFUSAL_NONE,
			   "join the sandbox's network");
	if (r == 0 && !job->is_update)
		r = failure_of(job->failure, loopback_set_up(), REFUSAL_LOOPBACK,
			       "set up the sandbox's loopback");
	const struct message_fds old = handle->config.inside;
	if (r == 0)
		r = initial_listeners_open_inside(job->config->policy, job->upstreams, &old,
						  &job->config->inside,
						  MESSAGE_MAX_FDS - job->config->published.len,
						  job->is_update, &job->failure->err);
	job->result = r;
	return 0;
}

/*
 * Does the part of a configuration that is in the sandbox's network. Joining a user namespace
 * cannot be undone, so a child does it. The child shares our memory and file descriptors, so
 * nothing is copied. It is not in the sandbox's pid namespace, so the command cannot reach it.
 */
static int config_open_inside(const struct proxy_handle *handle, struct network_config *config,
			      struct failure *failure)
{
	auto_upstreams struct upstreams upstreams = { 0 };
	upstreams_read(config->policy, config->variables.items, &upstreams);
	/* The result stays positive if the child is killed. */
	struct netns_job job = {
		handle, config, &upstreams, failure, config != &handle->config, 1
	};
	const pid_t pid = spawn_function(run_netns_job, &job, CLONE_FILES);
	if (pid > 0)
		(void)process_wait(pid);
	if (job.result <= 0)
		return job.result;
	return failure_of(failure, pid < 0 ? pid : -EINTR, REFUSAL_NONE,
			  "set up the sandbox's network");
}

int proxy_handle_attach(struct proxy_handle *handle, int user_fd, int net_fd,
			struct failure *failure)
{
	handle->user_fd = or_errno(fcntl(user_fd, F_DUPFD_CLOEXEC, 0));
	handle->net_fd = or_errno(fcntl(net_fd, F_DUPFD_CLOEXEC, 0));
	const int r = config_open_inside(handle, &handle->config, failure);
	return r < 0 ? r
		     : failure_of(failure, watch_listeners(handle, EPOLL_CTL_ADD), REFUSAL_NONE,
				  "prepare the network proxy");
}

int proxy_handle_update(struct proxy_handle *handle, const struct proxy_setup *setup,
			struct error *err)
{
	proxy_handle_dispatch(handle);
	if (proxy_handle_running(handle))
		(void)request(handle, CONTROL_CLOSE_BARE, NULL, NULL);

	struct network_config config = { 0 };
	struct failure failure = { 0 };
	int r = config_open(setup, &handle->config.published, &config, err);
	if (r == 0 && (r = config_open_inside(handle, &config, &failure)) < 0)
		*err = failure.err;
	if (r == 0 && proxy_handle_running(handle) && (r = configure(handle, &config)) < 0)
		error_errno(err, r, "cannot give the network proxy its new policy");
	if (r < 0) {
		config_close(&config);
		return r;
	}

	close_listeners(handle);
	handle->config = config;
	handle->failed = false;
	if (!proxy_handle_running(handle) && (r = watch_listeners(handle, EPOLL_CTL_ADD)) < 0)
		close_network(handle, "cannot be prepared", strerror(-r));
	return 0;
}

void proxy_handle_add_source(struct proxy_handle *handle, int fd)
{
	if (gateway_handle_add_source(&handle->gateway, fd) < 0)
		proxy_ended(handle);
}

void proxy_handle_sync(struct proxy_handle *handle)
{
	proxy_handle_dispatch(handle);
	if (proxy_handle_running(handle))
		(void)request(handle, CONTROL_SYNC, NULL, NULL);
}

void proxy_handle_stop(struct proxy_handle *handle)
{
	if (handle->stopped)
		return;
	/* The command may have sent something and ended before the proxy was started. */
	proxy_handle_dispatch(handle);
	handle->stopped = true;
	if (proxy_handle_running(handle))
		(void)channel_send(&handle->control, CONTROL_STOP, NULL, 0, NULL, 0);
	close_listeners(handle);
}

bool proxy_handle_running(const struct proxy_handle *handle)
{
	return handle->pid > 0;
}

bool proxy_handle_failed(const struct proxy_handle *handle)
{
	return handle->failed;
}

void proxy_handle_free(struct proxy_handle *handle)
{
	if (!handle)
		return;
	if (proxy_handle_running(handle))
		reap(handle);
	config_close(&handle->config);
	gateway_handle_free(&handle->gateway);
	fd_close(&handle->epoll_fd);
	fd_close(&handle->user_fd);
	fd_close(&handle->net_fd);
	free(handle);
}
