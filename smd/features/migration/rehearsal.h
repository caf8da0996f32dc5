/*
 * A first tenure that writes nothing. The real sweep and SA lead a fabric model of their own, over
 * the real port, but behind a shadow that keeps every Set from the wire. `smd --trial` reports on
 * one, and the daemon runs one before it takes a fabric from another manager.
 */
#pragma once

#include "smd/features/migration/shadow.h"
#include "smd/program/sweep.h"
#include "smd/route/adoption.h"

#define REHEARSAL_MANAGERS_MAX 16

struct rehearsal_env {
    const struct policy *policy; /* held */
    struct mad_sender sender;
    struct job_runner jobs;
    struct local_port port;
    unsigned number; /* of rehearsals on this port before it */
};

/* A subnet manager that runs on the fabric now. */
struct found_manager {
    uint64_t port_guid;
    uint8_t priority;
    enum sm_state state;
    bool ignored; /* smd would not obey it */
};

struct rehearsal_results {
    bool blind; /* nothing answered beyond this port, so the rest means nothing */
    hazard_set hazards;
    struct finding hazard[HAZARD_COUNT];
    struct route_adoption adoption;
    usec_t routing_time;
    struct found_manager managers[REHEARSAL_MANAGERS_MAX];
    size_t manager_count;
    const struct shadow *seen;
    const struct comparison *comparison;
};

struct rehearsal *rehearsal_new(const struct rehearsal_env *env);
void rehearsal_free(struct rehearsal *rehearsal);

/* Before the first step it may be given LIDs and members' ports. It ends as smd leaves it. */
struct fabric *rehearsal_fabric(const struct rehearsal *rehearsal);

/* Takes the answer to a directed-route or an SA request, or its failure. */
void rehearsal_receive(struct rehearsal *rehearsal, usec_t now, const struct mad_in *mad);
usec_t rehearsal_step(struct rehearsal *rehearsal, usec_t now);

/* NULL until it is over. */
const struct rehearsal_results *rehearsal_results(const struct rehearsal *rehearsal);
