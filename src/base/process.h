/* This process and its children. Errors are -errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/buf.h"

/* Closes every descriptor above 2 but those listed; negative entries are passed over. */
int process_close_others(const int *keep_fds, size_t len);
/* Points the three standard streams at /dev/null. */
int process_drop_streams(void);
/* The same for input and output, if they are pipes: their peers then see a child close them. */
void process_leave_pipes(void);
/* In a new user namespace: maps these ids of the outer one to themselves. */
int process_map_ids(uid_t uid, gid_t gid);
/* A descriptor that becomes readable when pid has ended. */
int process_open(pid_t pid);
/* Waits for a child and returns its wait status. */
int process_wait(pid_t pid);
/* What a shell would show for a wait status: the exit code, or 128 + the signal. */
int process_shell_status(int wait_status);
/* Signals the process that process_open() has opened. */
int process_signal(int pid_fd, int signal_number);
/* Appends the file /proc/PID/NAME. */
int process_read(pid_t pid, const char *name, struct buf *text);
/* The number after a field such as "\nPPid:" in that text, or 0 if there is no such field. */
uint64_t process_field(const struct buf *text, const char *field);
/* Whether it is gone, or has a seccomp filter or no_new_privs that this process has not. */
bool process_is_more_confined(pid_t pid);
