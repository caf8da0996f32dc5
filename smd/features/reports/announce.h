/* On the master: makes a notice of an event, if any subscriber may want it. */
#pragma once

#include "smd/core/sm.h"
#include "smd/ib/pkeys.h"

/* Past these a notice is dropped, and the log says so. */
#define NOTICES_MAX (1 << 17)
#define TRAPS_FORWARDED_PER_SECOND 256

/* The key that a port refused, in the Notice that the SA forwards. */
enum {
    NOTICE_256_M_KEY = IB_FIELD(192, 64),
    NOTICE_257_KEY = IB_FIELD(128, 32), /* and 258 */
    NOTICE_259_P_KEY = IB_FIELD(128, 16),
};

/* ConnectX's traps for virtual ports have the vendor's form of Notice, with their number here. */
enum {
    NOTICE_VENDOR_NUMBER = IB_FIELD(496, 16)
};

/* One of traps 64 to 67, about the holder of these P_Keys. */
void announce_gid(struct sm *sm, uint16_t number, const uint8_t *gid, struct pkeys pkeys);

/* Trap 64 or 65: for one of a port's GUIDs, and for all. The port may have left the topology. */
void announce_guid(struct sm *sm, uint64_t port_guid, uint64_t guid, bool in_service);
void announce_port(struct sm *sm, uint64_t port_guid, bool in_service);

/* A trap from the fabric. */
void announce_trap(struct sm *sm, uint16_t source_lid, const uint8_t *trap);
