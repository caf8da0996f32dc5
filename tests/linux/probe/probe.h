/* Each probe reports by lines of `report`, and runs until it is killed. */
#pragma once

#include <netinet/in.h>

#include "base/base.h"

/* Prints the time of day in seconds, what happened, the request's number and a status. */
void report(const char *what, uint64_t number, int status);
/* Waits until `descriptor` is readable or the time has come, and says whether it has. */
bool wait_for(int descriptor, usec_t until);

/* "asked", then "answered" or nothing. With `once`, it ends at the first answer. */
void probe_ping(struct sockaddr_in to, bool once);
/* "asked", then "answered" or "failed". */
void probe_routes(struct sockaddr_in from, struct sockaddr_in to);
/* "answered" once it is a member, and "failed" if it cannot join, or loses the membership. */
void probe_multicast(struct sockaddr_in from, struct sockaddr_in group);
