#include "sandbox/guard/access.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "sandbox/guard/installers.h"
#include "spec/single_file.h"

enum {
	MAX_PARKED = 256,
	MAX_ANSWERS = 32,
};

/* Fills in the rest of a denial or a question. */
static void explain(struct guard *guard, struct event event, const struct file_access *access)
{
	const struct policy *policy = guard->spec->policy;
	const struct decision *decision = &access->decision;
	auto_free char *rule = decision->rule ? rule_origin(policy, decision->rule) : NULL;
	auto_free char *cause = decision->allowed ? str_copy("its grant was revoked")
						  : decision_reason(policy, decision);
	auto_free char *reason =
		access->detail ? str_format("%s; %s", access->detail, cause) : str_copy(cause);
	auto_free char *remedy = decision_path_remedy(policy, &access->query, decision);
	event.op = access->op;
	event.target = access->query.path;
	event.rule = rule;
	event.reason = reason;
	event.remedy = remedy;
	event.flags |= access->query.is_dir ? EVENT_IS_DIR : 0;
	events_add(guard, &event);
}

static struct call_result deny(struct guard *guard, const struct file_access *access)
{
	const enum cause cause = access->decision.cause;
	struct event event = { .kind = EVENT_DENY };
	if (cause == CAUSE_PROTECTED || cause == CAUSE_GIT_CONFIG ||
	    (cause == CAUSE_DENIED && access->query.access == ACCESS_WRITE))
		event.flags = EVENT_URGENT;
	explain(guard, event, access);
	return result_of(-EACCES);
}

static bool mount_refuses(const struct spec *spec, const char *path)
{
	const struct spec_mount *mount = spec_mount_at(spec, path);
	return !mount || (!mount_changes_project(mount) && !mount_is_disposable(mount));
}

static struct call_result ask(struct guard *guard, struct call *call,
			      const struct file_access *access)
{
	if (!guard->has_launcher || guard->parked.len >= MAX_PARKED ||
	    call->answers.len >= MAX_ANSWERS)
		return deny(guard, access);
	call->question = ++guard->last_question;
	struct event event = { .kind = EVENT_QUESTION, .id = call->question };
	if (access->decision.allowed)
		event.flags = EVENT_RECHECK;
	else if (mount_refuses(guard->spec, access->query.path))
		event.flags = EVENT_LATER;
	explain(guard, event, access);
	vec_push(&call->answers, (struct path_answer){ .path = str_copy(access->query.path) });
	return CALL_PARKED;
}

struct call_result access_enforce(struct guard *guard, struct call *call,
				  const struct file_access *access)
{
	const struct decision *decision = &access->decision;
	if (decision->allowed && (!decision->revocable || !call))
		return CALL_OK;
	if (call && decision_can_wait(guard->spec->policy, decision)) {
		/* An ephemeral project's changes wait anyway, until "session apply". */
		const bool is_ephemeral = spec_is_ephemeral(guard->spec, access->query.path);
		if (is_ephemeral ? caller_may_wait(guard) ||
					   spec_names_draft(guard->spec, access->query.path)
				 : guard->may_divert)
			return is_ephemeral ? CALL_OK : CALL_TO_PENDING;
	}
	if (!call || (!decision->allowed && !decision->askable))
		return deny(guard, access);
	vec_foreach(answer, &call->answers)
		if (str_equal(answer->path, access->query.path))
			return answer->yes ? CALL_OK : deny(guard, access);
	return ask(guard, call, access);
}

struct file_access access_decide(const struct guard *guard, const char *op,
				 const struct path_query *query)
{
	struct file_access access = { op, *query, policy_decide_path(guard->spec->policy, query),
				      NULL };
	/* A secret's name without a mask, such as a new .env, is readable until the next launch. */
	access.decision.allowed |= access.decision.pending;
	return access;
}

struct call_result access_check(struct guard *guard, struct call *call, const char *op,
				const struct path_query *query)
{
	const struct file_access access = access_decide(guard, op, query);
	return access_enforce(guard, call, &access);
}

struct path_query access_query(const struct location *at)
{
	return (struct path_query){ .access = ACCESS_WRITE,
				    .path = at->path,
				    .is_dir = S_ISDIR(at->type),
				    .is_new = !at->type };
}

struct call_result access_leave_to_kernel(struct guard *guard, struct call *call, const char *op,
					  const struct location *at, enum access kind)
{
	const struct spec_mount *mount = at->mount;
	if (kind == ACCESS_WRITE && mount &&
	    (mount_is_special(mount) || mount_is_disposable(mount)))
		return CALL_TO_KERNEL;

	struct path_query query = access_query(at);
	query.access = kind;
	query.is_dir |= call->kind == CALL_MKDIR;
	const struct file_access access = access_decide(guard, op, &query);
	const bool works = access.decision.allowed ||
			   policy_reads_substitute(guard->spec->policy, &query, &access.decision);
	if (works && kind == ACCESS_READ)
		events_log(guard, op, at, NULL);
	const struct call_result r = works ? CALL_OK : access_enforce(guard, call, &access);
	return r.fate == FATE_PARKED || r.fate == FATE_TO_PENDING ? r : CALL_TO_KERNEL;
}

bool access_can_wait(const struct guard *guard, const struct location *at)
{
	struct path_query query = access_query(at);
	query.git_dir = spec_git_dir_of(guard->spec, at->path);
	const struct decision decision = policy_decide_path(guard->spec->policy, &query);
	return decision_can_wait(guard->spec->policy, &decision) &&
	       !spec_is_ephemeral(guard->spec, at->path);
}

void access_note_refusal(struct guard *guard, const char *op, const struct location *at)
{
	const struct path_query query = access_query(at);
	const struct file_access access = access_decide(guard, op, &query);
	explain(guard, (struct event){ .kind = EVENT_DENY }, &access);
}

bool access_is_denied_for_git(const struct file_access *access)
{
	const struct decision *decision = &access->decision;
	return !decision->allowed && decision->rule && decision->rule->key == KEY_PROTECT_GIT;
}
