/* The subnet manager on one port: what features work with. A node has one while it has a port. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/features/feature.h"
#include "smd/ib/mad.h"

struct sm {
    struct fabric *fabric;
    struct local_port port;
    struct mad_sender sender;
    struct job_runner jobs;

    struct requests *requests; /* its owner steps it, after everything else */
    struct sweep *sweep;
    struct sa *sa;
    void *state[FEATURE_COUNT];    /* each feature's own */
    struct fabric_watcher watcher; /* tells them of records */

    usec_t now;
    bool leading;
    bool needs_step; /* set by whoever gives work to a part that may have had its step */
};
