#include "gateway/secrets.h"

#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/reader.h"
#include "base/text.h"

enum {
	RETRY_MS = 30000 /* within one command, a source is not asked more often */
};

static struct secret *find(const struct secrets *secrets, const char *placeholder)
{
	vec_foreach(secret, &secrets->known)
		if (str_equal(secret->placeholder, placeholder))
			return secret;
	return NULL;
}

static void forget(struct secret *secret)
{
	if (secret->text)
		explicit_bzero(secret->text, strlen(secret->text));
	free(ptr_take(secret->text));
}

static void settle(const struct secrets *secrets, struct secret *secret,
		   enum secret_outcome outcome, const char *text)
{
	forget(secret);
	secret->outcome = outcome;
	secret->text = str_copy(text);
	secret->asked_fd = -1;
	secret->since_ms = secrets->loop->now_ms;
}

static void ask(const struct secrets *secrets, struct secret *secret)
{
	for (size_t i = secrets->source_fds.len; i-- > 0;) {
		const int fd = secrets->source_fds.items[i];
		if (message_send_with(fd, secret->placeholder, strlen(secret->placeholder), NULL, 0,
				      MSG_DONTWAIT) == 0) {
			secret->asked_fd = fd;
			return;
		}
	}
	settle(secrets, secret, SECRET_FAILED, "no command that has this credential is running");
}

static bool is_old(const struct secrets *secrets, const struct secret *secret)
{
	return secrets->loop->now_ms - secret->since_ms >= RETRY_MS;
}

const struct secret *secrets_get(struct secrets *secrets, const char *placeholder)
{
	if (!find(secrets, placeholder))
		vec_push(&secrets->known,
			 (struct secret){ .placeholder = str_copy(placeholder), .asked_fd = -1 });
	struct secret *secret = find(secrets, placeholder);
	if (secret->outcome == SECRET_FAILED && is_old(secrets, secret))
		forget(secret);
	if (!secret->text && secret->asked_fd < 0)
		ask(secrets, secret);
	return secret->text ? secret : NULL;
}

void secrets_doubt(struct secrets *secrets, const char *placeholder)
{
	struct secret *secret = find(secrets, placeholder);
	if (!secret || secret->outcome == SECRET_FAILED)
		return;
	secret->outcome = SECRET_FOR_COMMAND;
	if (is_old(secrets, secret))
		forget(secret);
}

void secrets_add_source(struct secrets *secrets, int fd)
{
	if (loop_add(secrets->loop, fd, WATCH_SOURCE, NULL) < 0) {
		loop_close(secrets->loop, &fd);
		return;
	}
	vec_push(&secrets->source_fds, fd);
	vec_foreach(secret, &secrets->known)
		if (secret->outcome != SECRET_FOR_SESSION)
			forget(secret);
}

static void remove_source(struct secrets *secrets, int fd)
{
	vec_foreach(secret, &secrets->known)
		if (secret->asked_fd == fd)
			secret->asked_fd = -1;
	size_t kept = 0;
	vec_foreach(other, &secrets->source_fds)
		if (*other != fd)
			secrets->source_fds.items[kept++] = *other;
	secrets->source_fds.len = kept;
	loop_close(secrets->loop, &fd);
}

void secrets_hear(struct secrets *secrets, int fd)
{
	char message[MESSAGE_MAX_LEN];
	ssize_t len;
	while ((len = message_receive(fd, message, sizeof(message), NULL, MSG_DONTWAIT)) > 0) {
		struct reader reader = reader_of(message, (size_t)len);
		const enum secret_outcome outcome =
			(enum secret_outcome)reader_up_to(&reader, 1, SECRET_FOR_SESSION);
		struct secret *secret = find(secrets, reader_cstr(&reader));
		const char *text = reader_cstr(&reader);
		if (!reader.failed && secret && secret->asked_fd == fd)
			settle(secrets, secret, outcome, text);
		explicit_bzero(message, (size_t)len);
	}
	if (len != -EAGAIN)
		remove_source(secrets, fd);
}

static bool is_in_force(const struct policy *policy, const char *placeholder)
{
	policy_foreach(rule, policy, KEY_PLACEHOLDER)
		if (str_equal(rule->value, placeholder))
			return true;
	return false;
}

void secrets_review(struct secrets *secrets, const struct policy *policy)
{
	size_t kept = 0;
	vec_foreach(secret, &secrets->known) {
		if (is_in_force(policy, secret->placeholder)) {
			secrets->known.items[kept++] = *secret;
			continue;
		}
		forget(secret);
		free(secret->placeholder);
	}
	secrets->known.len = kept;
}
