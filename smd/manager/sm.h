/* Makes the subnet manager of one port, and takes its sweep, SA and features through tenures. */
#pragma once

#include "smd/core/sm.h"
#include "smd/program/sweep.h"
#include "smd/sa/sa.h"

/* What it tells its owner, and asks of it. */
struct sm_hooks {
    void *context;
    /* As in struct sweep_hooks. */
    void (*discovered)(void *context);
    void (*hosts_moved)(void *context);
    void (*verified)(void *context);
    /* As in struct sa_env. */
    void (*reply)(void *context, const struct sa_origin *to, const uint8_t *mad, size_t size);
    size_t (*list_managers)(void *context, struct sa_manager *list, size_t max);
};

struct sm_env {
    struct fabric *fabric;
    struct local_port port;
    struct mad_sender sender;
    struct job_runner jobs;
    struct sm_hooks hooks;
    unsigned guest; /* as for requests_new */
};

struct sm *sm_new(const struct sm_env *env);
void sm_free(struct sm *sm);

void sm_lead(struct sm *sm, bool in_doubt);
void sm_step_down(struct sm *sm);

/* Returns when it next needs a call, which may be `now`. */
usec_t sm_step(struct sm *sm, usec_t now);
