/*
 * On the master: brings a change of a tenant's members to their ports, by rounds that write only
 * tables. A round that is under way when a record changes has not waited for its commit, so it
 * leaves that port as it is.
 */
#pragma once

#include "smd/program/state.h"

/* The P_Keys of the end port with this GUID, if there is one, or of its switch port, may change. */
void regrant_port(struct sweep *sweep, uint64_t port_guid);

/* For an end port of the view, or the switch port that faces one: whether it must be left so. */
bool regrant_is_waiting(const struct port *port);

/* Whether some round is going to look at the port's tables, or is doing so. */
bool regrant_is_coming(const struct port *port);

/* For the feature's declaration. */
void regrant_note_record(struct sm *sm, uint8_t table, const uint8_t *key, bool erased);
void regrant_enrol(struct sweep *sweep);
void regrant_forget(struct sweep *sweep);
