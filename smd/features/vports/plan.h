/* Decides which virtual ports are served, and with which LIDs and P_Keys. */
#pragma once

#include "smd/features/vports/state.h"

extern const struct alarm_kind vport_unserved_alarm;

/* Makes the table that the virtual port's GUID is granted. Returns how many P_Keys did not fit. */
size_t vport_lay_pkeys(const struct fabric *fabric, const struct vport *vport, uint16_t *table);

/* What follows "virtual port N" in a message about one that is not served. */
const char *vport_refusal_text(enum vport_refusal refusal);

/*
 * Whether the port's record is unsettled, or no longer what a plan would make of it. So is one with
 * a refusal, since no trap is known to tell of a new GUID.
 */
bool vports_are_outdated(const struct port *port);

/*
 * In the order of a round. Every port gives up the GUIDs that have left it before any takes one,
 * and running virtual ports keep their LIDs before any LID is given out.
 */
void vports_release(struct vports_job *job);
void vports_plan(struct vports_job *job);
