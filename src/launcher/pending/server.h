/* The supervisor's part in pending changes: it serves the guard, and keeps the covers current. */
#pragma once

#include "launcher/log/recorder.h"
#include "launcher/pending/single_files.h"
#include "launcher/pending/store.h"
#include "launcher/plan/plan.h"
#include "spec/pending.h"

struct pending_server {
	const struct spec *spec;
	struct recorder *recorder;
	struct pending_store store;
	struct pending_view view; /* what the sandbox has now */
	char *layer_dir;	  /* see layer.h; NULL if there is none */
	struct single_files single_files;
	struct channel guard;
	int listener_fd;	     /* see peers.h */
	struct VEC(int) waiting_fds; /* of the peers that wait for the next refresh */
	struct strv touched;	     /* the paths that this command has changed */
	bool view_is_partial;	     /* see pending_view_of() */
};

struct pending_server pending_server_of(const struct plan *plan, struct recorder *recorder,
					struct host_view *host_view);
/* Fills in the first view. Stores the guard's end of the channel, or -1 if there is no guard. */
int pending_server_start(struct pending_server *server, int *guard_fd, struct error *err);
/* Call these when server->guard.fd and server->listener_fd are readable. */
void pending_server_hear_guard(struct pending_server *server);
void pending_server_hear_peer(struct pending_server *server, int event_fd);
/*
 * Call when the command has ended: notes and logs what it leaves pending. jobs_event_fd is the
 * guard's event socket if background jobs go on, and otherwise -1.
 */
void pending_server_report(struct pending_server *server, int jobs_event_fd);
void pending_server_free(struct pending_server *server);
