/* Multicast groups and their members. Pointers into them are valid until the next change. */
#pragma once

#include "base/sorted.h"
#include "smd/core/fabric.h"
#include "smd/ib/mad.h"

enum {
    JOIN_FULL = 1,
    JOIN_NON_MEMBER = 2,
    JOIN_SEND_ONLY = 4,
    JOIN_SEND_ONLY_FULL = 8,
    /* Switches deliver to a port with one of these. Any other member only sends. */
    JOIN_RECEIVES = JOIN_FULL | JOIN_NON_MEMBER,
    /* A group that the policy does not name lasts while some member has one of these. */
    JOIN_SUSTAINS = JOIN_FULL | JOIN_SEND_ONLY_FULL,
};

/* Wire values, in host order. */
struct group_settings {
    uint32_t qkey;
    uint32_t flow_label;
    uint16_t mlid;
    uint16_t pkey;
    uint8_t mtu, rate, lifetime;
    uint8_t sl, tclass, hop_limit, scope;
    bool permanent;          /* the policy names it */
    bool altered;            /* its members hold other values, and must be made to join again */
    uint64_t creator;        /* the port that asked for it, or 0 */
    uint64_t request_digest; /* of the request, if that left the MGID to the SA */
};

struct group {
    uint8_t mgid[GID_SIZE];
    struct group_settings settings;
    struct sorted members; /* struct group_member, in order of `guid` */
    size_t sustainers;
    struct group *prev_on_mlid, *next_on_mlid; /* in no particular order */
    struct group *prev_altered, *next_altered;
};

struct group_member {
    uint8_t guid[8];    /* the lower half of the PortGID: the port's GUID or an alias */
    uint64_t prefix;    /* its upper half */
    uint64_t port_guid; /* the physical port, which may be missing from the topology */
    uint8_t join_state;
    bool proxy;
    struct group *group;
    struct group_member *prev, *next; /* the port's other memberships */
};

/* struct group, in order of MGID. */
const struct sorted *groups_all(const struct fabric *fabric);
const struct group *groups_find(const struct fabric *fabric, const uint8_t *mgid);

/* The first of the groups that share an MLID, or NULL. A port may be in several of them. */
const struct group *groups_on_mlid(const struct fabric *fabric, uint16_t mlid);

/* One of the groups that are marked as altered, or NULL. */
const struct group *groups_any_altered(const struct fabric *fabric);

/* The highest MLID in use, or LID_MULTICAST_MIN - 1. */
uint16_t groups_top_mlid(const struct fabric *fabric);

/* The lowest MLID that no group has, or LID_MULTICAST_MAX + 1. */
uint16_t groups_free_mlid(const struct fabric *fabric);

/*
 * A count of changes on this node, and what it stood at after the last change to an MLID's groups
 * or members (0 if there was none).
 */
uint64_t groups_version(const struct fabric *fabric);
uint64_t groups_mlid_version(const struct fabric *fabric, uint16_t mlid);

static inline const struct group_member *group_member_at(const struct group *group, size_t index)
{
    return group->members.items[index];
}

static inline uint64_t member_guid(const struct group_member *member)
{
    return ib_get(member->guid, IB_FIELD(0, 64));
}

const struct group_member *group_member(const struct group *group, const uint8_t *guid);

/* A port's first membership, in no particular order, or NULL. */
const struct group_member *groups_of_port(const struct fabric *fabric, uint64_t port_guid);

size_t groups_member_count(const struct fabric *fabric);
size_t groups_joined_by(const struct fabric *fabric, uint64_t port_guid);
size_t groups_created_by(const struct fabric *fabric, uint64_t port_guid);

/* On the master. A member with no join state leaves; erasing a group erases its members. */
void groups_put(struct fabric *fabric, const uint8_t *mgid, const struct group_settings *settings);
void groups_erase(struct fabric *fabric, const uint8_t *mgid);
void groups_put_member(struct fabric *fabric, const uint8_t *mgid,
                       const struct group_member *member);

/* On the master: whether both the membership and its group are committed as they are now. */
bool groups_have_committed(const struct fabric *fabric, const uint8_t *mgid, const uint8_t *guid);

#define TABLE_GROUPS 48
#define TABLE_MEMBERS 49
extern const struct table groups_table, members_table;
