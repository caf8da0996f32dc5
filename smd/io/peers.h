/* Connects the manager to the other members that the configuration names. */
#pragma once

#include "smd/io/process.h"

/* These two may block. */
bool peers_find_own_address(const struct config *config, struct address *address,
                            struct error *error);
bool peers_could_listen(const struct config *config, struct error *error);

/* Starts the daemon's transport. */
bool peers_listen(struct daemon *daemon, const struct address *address,
                  const struct cluster_key *key, struct error *error);
void peers_set(struct transport *transport, const struct config *config);
