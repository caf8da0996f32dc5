/* A subnet manager from outside the cluster, as far as SMInfo goes. It programs nothing. */
#pragma once

#include "tests/support/testbed.h"

struct stranger {
    struct model_port *port;
    uint64_t key;
    uint8_t priority;
    enum sm_state state;
    bool silent;
    unsigned priority_traps;
    unsigned handovers;        /* each makes it master */
    enum sm_state state_heard; /* in the latest answer to it */
    struct model_agent *agent;
    uint32_t tid;
};

void stranger_start(struct stranger *stranger);
/* As `sminfo`: it can send commands, but its port shows no SM. */
void stranger_start_as_tool(struct stranger *stranger);
void stranger_stop(struct stranger *stranger);

/* Sends an SMInfo Get, by LID. */
void stranger_ask(struct stranger *stranger, const struct model_port *to);

/* Sends an SMInfo Set with its present state, by LID. */
void stranger_command(struct stranger *stranger, const struct model_port *to, uint32_t command);
