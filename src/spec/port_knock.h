/*
 * The kernel refuses a connection to a closed port of the sandbox's localhost at once, which leaves
 * no time to ask a person about the host's. So with "ask = network", the guard holds each such
 * connect() and knocks: it sends the port to the proxy's name server, in a datagram that is too
 * short for DNS. The proxy opens a listener if it has reason to, and sends the datagram back.
 *
 * A command can knock too. It gains nothing, since the policy is applied to each connection.
 */
#pragma once

#include <stdint.h>

/* The address in the sandbox's network at which the name server and the HTTP proxy listen. */
#define PROXY_ADDRESS "198.18.0.1"
#define PROXY_IPV4 0xc6120001U

enum {
	NAMESERVER_PORT = 53,
	PORT_KNOCK_LEN = sizeof(uint16_t), /* the port, in network order */
};
