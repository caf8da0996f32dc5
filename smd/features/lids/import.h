/*
 * The daemon's half of `smctl import-opensm`. LIDs that are imported while there is no master wait:
 * each member that hears of them keeps them, until a master has stored them.
 */
#pragma once

#include "smd/control/background.h"
#include "smd/features/lids/lids.h"

/* Starts as zeros, but for the first two. */
struct import {
    struct guid2lid cache;
    bool waits;
    size_t done, imported, known;
    bool spread;
};

/* Offers up to `count` more entries. Returns the part of the result that lists those skipped. */
json_t *import_some(struct import *import, struct fabric *fabric, size_t count);

/* Adds the counts to the result, and returns it. */
json_t *import_conclude(const struct import *import, json_t *result);

/* Call it before the manager hears that the connection to a member is up. */
void waiting_lids_send(const struct control *control, const char *member);

/* Whether none wait, or storing them keeps failing. */
bool waiting_lids_are_settled(const struct control *control);

/* For struct control_feature, whose state is a struct background. */
void waiting_lids_receive(struct control *control, const Control__Relayed *message);
usec_t waiting_lids_step(struct control *control, usec_t now);

extern const struct command import_opensm_command;
extern const struct manager_feature lids_manager;
