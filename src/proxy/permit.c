#include "proxy/permit.h"

#include "base/cleanup.h"
#include "proxy/decide_request.h"
#include "proxy/listeners.h"

static struct host_decision decide(const struct connection *connection, const struct host *host)
{
	const struct proxy *proxy = connection->proxy;
	return decide_host(proxy->policy, &proxy->upstreams, host->name, host->port);
}

void permit_deny(struct connection *connection, const struct host_decision *decided,
		 const char *reason)
{
	struct proxy *proxy = connection->proxy;
	const struct event denial = { .kind = EVENT_DENY, .reason = reason };
	auto_free char *text = event_queue_decision(&proxy->events, proxy->policy, decided, denial);
	connection_refuse(connection, 403, text);
	if (connection->kind == CONNECTION_LOOPBACK)
		listeners_close_localhost(proxy, connection->host.port);
}

/*
 * Returns whether the connection may go on. Otherwise it asks, if an answer could help. A person's
 * stored grant may have been revoked since the launch, so the launcher is asked about that too.
 */
static bool allow_or_ask(struct connection *connection, const struct host_decision *decided,
			 bool approved)
{
	struct proxy *proxy = connection->proxy;
	const struct decision *decision = &decided->decision;
	if (!decision->allowed && !decision->askable)
		return false;
	if (approved || (decision->allowed && !decision->revocable))
		return true;
	proxy->last_question = proxy->last_question % UINT32_MAX + 1;
	connection->question = proxy->last_question;
	const struct event question = {
		.kind = EVENT_QUESTION,
		.id = connection->question,
		.flags = decision->allowed ? EVENT_RECHECK : 0,
	};
	free(event_queue_decision(&proxy->events, proxy->policy, decided, question));
	return false;
}

/* A published port and an abstract socket are no hosts, so allow rules say nothing of them. */
static bool is_forwarding(const struct connection *connection)
{
	return connection->kind == CONNECTION_PUBLISHED || connection->kind == CONNECTION_ABSTRACT;
}

static bool may_forward(const struct connection *connection)
{
	return connection->kind == CONNECTION_ABSTRACT
		       ? decide_abstract_socket(connection->proxy->policy, connection->host.name)
		       : listeners_publish(connection->proxy, connection->host.port);
}

void permit_host(struct connection *connection)
{
	if (is_forwarding(connection)) {
		if (may_forward(connection))
			connection_enter(connection, STATE_ROUTE, 0);
		else
			connection_reset(connection);
		return;
	}
	const struct host_decision decided = decide(connection, &connection->host);
	connection->host = decided.host;
	if (allow_or_ask(connection, &decided, connection->host_approved))
		connection_enter(connection, STATE_ROUTE, 0);
	else if (!connection->question)
		permit_deny(connection, &decided, NULL);
}

/* A rule of [requests] that would apply to a host, if the gateway read the connection; or NULL. */
static const struct rule *unapplied_rule(const struct connection *connection,
					 const struct host *host)
{
	const struct policy *policy = connection->proxy->policy;
	return !connection->is_opened && host_has_request_rules(policy, host)
		       ? host_opening_rule(policy, host)
		       : NULL;
}

static void deny_by_rule(struct connection *connection, const struct host *host,
			 const struct rule *rule, const char *reason)
{
	const struct host_decision decided = { .decision = { .cause = CAUSE_DENIED, .rule = rule },
					       .host = *host };
	permit_deny(connection, &decided, reason);
}

bool permit_ssh(struct connection *connection)
{
	const struct rule *rule = rule_against_ssh(connection->proxy->policy, &connection->host);
	connection->is_ssh = true;
	if (rule)
		deny_by_rule(connection, &connection->host, rule, PUSH_RULES_NEED_HTTP);
	return !rule;
}

bool permit_claim(struct connection *connection)
{
	const struct rule *unapplied = unapplied_rule(connection, &connection->claimed);
	if (unapplied) {
		auto_free char *reason =
			str_format("it has [requests] rules, and was named in a request to %s",
				   connection->host.name);
		deny_by_rule(connection, &connection->claimed, unapplied, reason);
		return false;
	}
	struct host_decision decided = decide(connection, &connection->claimed);
	/* A person who agreed to this would open the host's port, though no client has tried it. */
	decided.decision.askable &= !host_is_loopback(&decided.host);
	if (allow_or_ask(connection, &decided, connection->claim_approved))
		return true;
	if (connection->question)
		return false;
	auto_free char *cause = host_decision_reason(connection->proxy->policy, &decided);
	auto_free char *reason =
		str_format("%s, and named in a request to %s", cause, connection->host.name);
	permit_deny(connection, &decided, reason);
	return false;
}

void permit_answer(struct connection *connection, bool yes)
{
	const bool of_claim = connection->state == STATE_RELAY;
	connection->question = 0;
	*(of_claim ? &connection->claim_approved : &connection->host_approved) = yes;
	if (yes)
		return;
	struct host_decision decided =
		decide(connection, of_claim ? &connection->claimed : &connection->host);
	const bool revoked = decided.decision.allowed;
	if (revoked)
		decided.decision.cause = CAUSE_UNLISTED;
	permit_deny(connection, &decided, revoked ? "its grant was revoked" : NULL);
}

/* "asked" says that a person has approved the host, or is being asked about it. */
static bool is_host_allowed(const struct connection *connection, const struct host *host,
			    bool asked)
{
	const struct decision decision = decide(connection, host).decision;
	return decision.allowed || (asked && decision.askable);
}

bool permit_address(const struct connection *connection, struct classified_address address)
{
	const struct host *host = &connection->host;
	const struct host_decision decided =
		decide_host_address(connection->proxy->policy, host, address);
	return decided.decision.allowed ||
	       (connection->host_approved && host_is_loopback(host) &&
		address.kind == ADDRESS_LOOPBACK && decided.obstacle == OBSTACLE_SPECIAL_ADDRESS);
}

/* The rule that permitted the server's address may have gone, even if its name is still allowed. */
static bool is_address_allowed(const struct connection *connection)
{
	if (connection->server.fd < 0 || connection->upstream.port)
		return true;
	const struct endpoint far = endpoint_of_peer(connection->server.fd);
	const struct endpoint near = endpoint_of_socket(connection->server.fd);
	struct classified_address server;
	struct address own;
	if (!address_from_socket(&far.any, &server.address, NULL) ||
	    !address_from_socket(&near.any, &own, NULL))
		return true; /* the socket is no longer connected, so it carries nothing more */
	server.kind = address_classify(&server.address);
	if (server.kind == ADDRESS_ORDINARY && address_equal(&server.address, &own))
		server.kind = ADDRESS_OWN;
	return permit_address(connection, server);
}

static bool is_still_allowed(const struct connection *connection)
{
	if (is_forwarding(connection))
		return may_forward(connection);
	if (connection->state > STATE_ROUTE &&
	    (unapplied_rule(connection, &connection->host) ||
	     (*connection->claimed.name && unapplied_rule(connection, &connection->claimed)) ||
	     (connection->is_ssh &&
	      rule_against_ssh(connection->proxy->policy, &connection->host))))
		return false;
	return is_host_allowed(connection, &connection->host,
			       connection->host_approved || connection->state == STATE_DECIDE) &&
	       is_address_allowed(connection) &&
	       (!*connection->claimed.name ||
		is_host_allowed(connection, &connection->claimed,
				connection->claim_approved || connection->question));
}

bool permit_review(struct connection *connection)
{
	connection->policy_changed = true;
	if (is_still_allowed(connection))
		return true;
	connection_fail(connection, 403,
			"closed a connection to %s, which the session's new policy does not allow",
			connection->host.name);
	return false;
}
