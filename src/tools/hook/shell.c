/* The hook's reply to a shell tool: the same command, wrapped so that it runs under cordon. */
#include "tools/hook/hook.h"

#include "base/cleanup.h"
#include "tools/agent/unique_name.h"
#include "tools/hook/rules.h"

int hook_shell(const struct hook *hook, struct buf *reply, struct error *err)
{
	const struct hook_call *call = hook->call;
	const struct agent *agent = call->agent;
	if (rewrite_is_done(&hook->launch, call->value))
		return 0;

	enum permission permission = PERMISSION_DEFAULT;
	if (agent->has_rules)
		permission = rules_check(agent, hook->project, call->value, err);
	if (permission == PERMISSION_DENY)
		return -EACCES;
	if (permission == PERMISSION_DEFAULT && hook->auto_approve)
		permission = PERMISSION_ALLOW;

	const bool follow = agent->keeps_folder && rewrite_may_change_dir(call->value);
	const struct unique_name cwd_id = unique_name_new();
	auto_buf struct buf command = { 0 };
	rewrite_command(&hook->launch, call->value, follow ? cwd_id.text : NULL, &command);
	return hook_call_reply(call, command.data, permission, reply, err);
}
