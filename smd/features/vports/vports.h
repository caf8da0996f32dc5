/* The replicated virtual ports. Pointers into them are valid until their port's next change. */
#pragma once

#include "base/sorted.h"
#include "smd/core/fabric.h"
#include "smd/ib/attributes.h"
#include "smd/ib/pkeys.h"

/* A port that would exceed one of these is left alone. */
#define VPORTS_PER_PORT_MAX 1024
#define VPORTS_MAX (1 << 17)
#define VPORT_PKEYS_MAX 1024

/* These numbers are stored. */
enum vport_refusal {
    VPORT_SERVED,
    VPORT_NO_GUID,
    VPORT_DUPLICATE,
    VPORT_NO_LID,
};

struct vport {
    uint64_t guid, node_guid;
    uint64_t port_guid; /* the physical port's */
    uint16_t index;
    uint16_t lid;       /* its own, or a sibling's; 0 if it has the physical port's */
    uint16_t lid_index; /* of the sibling whose LID it asks to share */
    bool needs_lid;
    bool unsettled; /* it may not hold this LID and these P_Keys yet */
    enum port_state state;
    enum vport_refusal refusal;
    uint16_t pkey_count; /* the size of its table */
    uint16_t *pkeys;
    char description[NODE_DESCRIPTION_SIZE + 1]; /* raw, and chosen by the guest */
};

/* Those of one physical port that are not Down, in order of index. It owns their P_Keys. */
struct vport_list {
    uint8_t key[KEY_GUID_SIZE];
    bool left_alone;  /* the port has failed the check since these were read */
    uint16_t top_lid; /* the highest of their LIDs; only in a record */
    size_t count, capacity;
    struct vport *items;
};

#define FOR_EACH_VPORT(each, list)                                                                 \
    for (struct vport * (each) = (list)->items;                                                    \
         (list)->count && (each) < (list)->items + (list)->count; (each)++)

/* Appends a copy. */
struct vport *vport_list_add(struct vport_list *list, const struct vport *vport);
struct vport_list vport_list_copy(const struct vport_list *list);
void vport_list_clear(struct vport_list *list);
/* Either returns NULL if there is none. The second finds the one with this index and this GUID. */
struct vport *vport_at(const struct vport_list *list, uint16_t index);
struct vport *vport_same(const struct vport_list *list, const struct vport *vport);

static inline struct pkeys vport_pkeys(const struct vport *vport)
{
    return (struct pkeys){vport->pkeys, vport->pkey_count};
}

static inline bool vport_is_in_service(const struct vport *vport)
{
    return !vport->refusal && vport->state == PORT_ACTIVE;
}

/* struct vport_list, in order of the physical port's GUID. */
const struct sorted *vports_all(const struct fabric *fabric);
/* Empty if the port has none. */
const struct vport_list *vports_of(const struct fabric *fabric, uint64_t port_guid);
/* The one that is served under this GUID; and one that has it and is not served. Or NULL. */
const struct vport *vports_find(const struct fabric *fabric, uint64_t guid);
const struct vport *vports_find_refused(const struct fabric *fabric, uint64_t guid);
size_t vports_count(const struct fabric *fabric);
/* Differs after any change on this node. */
uint64_t vports_version(const struct fabric *fabric);

/* On the master. An empty list erases the record. */
void vports_put(struct fabric *fabric, uint64_t port_guid, const struct vport_list *list);

#define TABLE_VPORTS 80
extern const struct table vports_table;
