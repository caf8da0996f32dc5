/*
 * ConnectX's virtual ports, as far as published headers describe them. Where they are silent, the
 * model takes the reading that is harder on a subnet manager: nothing can be read while they are
 * disabled, a P_Key table outlasts its guest, and the physical port passes no ClientReregister on.
 */
#pragma once

#include "tests/model/model.h"

struct model_vport {
    /* What its guest sees. Agents and hosts attach to this, and all its packets carry a GRH. */
    struct model_port port;
    uint16_t index;
    bool plugged;       /* the hypervisor lets it follow the physical port */
    bool needs_lid;     /* true at first */
    uint16_t lid_index; /* otherwise: the virtual port whose LID it shares */
    uint16_t own_lid;
    char description[NODE_DESCRIPTION_SIZE + 1];
    struct model_vport *next;
};

struct model_virtualization {
    uint16_t capacity; /* the highest index; 255 at first */
    bool enabled, state_changed;
    struct model_vport *vports;
    unsigned sets; /* of VirtualizationInfo. Each virtual port counts its own */

    /* Other firmware that there may be. */
    bool ignores_modifier;  /* takes every index for 0 */
    bool shows_wrong_state; /* in VPortInfo */
    bool shows_wrong_first; /* index 0 has another GUID, even while disabled */
    bool needs_arming;      /* refuses to go from Init to Active */
    bool forgets_enable;    /* confirms it, and stays disabled */
};

/* Makes an adapter's port advertise virtual ports, if it does not yet. They start disabled. */
struct model_virtualization *model_virtualize(struct model_port *port);

/* A function that is plugged in. A change of state raises VPortStateChange and trap 1146. */
struct model_vport *model_add_vport(struct model_port *port, uint16_t index, uint64_t guid);
void model_plug_vport(struct model_vport *vport, bool plugged);
/* With trap 1144. */
void model_rename_vport(struct model_vport *vport, const char *description);
