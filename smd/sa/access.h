/* Whose a GUID is, and which P_Keys a port has. Features are asked through extension.h. */
#pragma once

#include "smd/config/policy.h"
#include "smd/core/fabric.h"
#include "smd/sa/extension.h"
#include "smd/topology/topology.h"

/* Of a port's own GUID, or of a further one such as an alias. */
struct guid_owner guid_owner(const struct fabric *fabric, uint64_t guid);

/* The port's own GUID, and then its further ones. */
void port_visit_guids(const struct fabric *fabric, uint64_t port_guid, guid_visitor *visit,
                      void *context);

/* The further GUID that was given this LID, or 0. */
uint64_t further_guid_at(const struct fabric *fabric, uint16_t lid);

/*
 * The GUID whose rights and quotas apply to this one of the port's. One with P_Keys of its own,
 * such as a guest's, stands for itself. Any other stands for the port.
 */
uint64_t guid_principal(const struct fabric *fabric, uint64_t port_guid, uint64_t guid);

/* Adds the P_Keys of the port's further GUIDs, with one entry for each partition. */
void pkeys_add_further(const struct fabric *fabric, uint64_t port_guid, struct pkey_set *set);

/* Below, `room` is for the result to point into. It needs no initial value. */

/* What the end port with this GUID should hold. It may have left the topology. */
struct pkeys pkeys_granted(const struct fabric *fabric, uint64_t port_guid, struct pkey_set *room);

/* Whether one of that port's GUIDs should be in the partition. */
bool guid_is_granted(const struct fabric *fabric, uint64_t port_guid, uint64_t guid, uint16_t pkey);

/* What the port's end port holds. While its table is unknown, that is what it is granted. */
struct pkeys pkeys_of(const struct fabric *fabric, const struct port *port, struct pkey_set *room);

/* Those of `held` that the switch port which faces an end port lets through. */
struct pkeys pkeys_passed(const struct port *port, struct pkeys held, struct pkey_set *room);

/* Whether a change in this table can change any of the above. */
bool access_depends_on(uint8_t table);

/* Whether the SA_Key is a secret at all, or the default, which every host knows. */
bool sa_key_is_secret(const struct policy *policy);

/* Whether a GID has the subnet's prefix, or the default one. */
bool gid_is_local(const struct fabric *fabric, const uint8_t *gid);

struct gid_text {
    char text[46];
};
struct gid_text gid_text(const uint8_t *gid);
