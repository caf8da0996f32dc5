#include "smd/elect/sminfo.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/message.h"
#include "proto/election.pb-c.h"

#define MARK 0x736d6431 /* "smd1" */

enum {
    MARK_MAGIC = IB_FIELD(192, 32),
    MARK_NAME_HASH = IB_FIELD(224, 64),
    MARK_PRIORITY = IB_FIELD(288, 4),
    MARK_FITNESS = IB_FIELD(292, 2),
    MARK_LEASED = IB_FIELD(294, 1),
    MARK_UNCONFIRMED = IB_FIELD(295, 1),
    MARK_UNDER_FOREIGN = IB_FIELD(296, 1),
    MARK_EPOCH_NUMBER = IB_FIELD(320, 32),
    MARK_SEQUENCE = IB_FIELD(352, 64),
    MARK_OFFER = IB_FIELD(416, 64),
};
static_assert(IB_FIELD_BYTE(MARK_MAGIC) >= SM_INFO_SIZE, "the mark follows the attribute");
static_assert(IB_FIELD_END(MARK_OFFER) <= SMP_DATA_SIZE * 8, "the mark fits");

struct bytes standing_pack(const struct standing *standing)
{
    Wire__Standing message = WIRE__STANDING__INIT;

    message.state = standing->state;
    message.fitness = standing->fitness;
    message.priority = standing->priority;
    message.port_guid = standing->port_guid;
    message.lid = standing->lid;
    message.flags = standing->flags;
    message.alarms = standing->alarms;
    message.since = standing->since;
    message.superseded = standing->superseded;
    message.offer_to = (char *)standing->offer_to;
    message.why = (char *)standing->why;
    message.unfit = standing->unfit[0] ? (char *)standing->unfit : NULL;
    message.has_spare_guid = message.has_spare_state = standing->spare.guid != 0;
    message.spare_guid = standing->spare.guid;
    message.spare_state = standing->spare.state;
    return message_pack(&message.base);
}

static void copy_printable(char *to, size_t size, const char *from)
{
    snprintf(to, size, "%s", from);
    make_printable(to);
}

void standing_unpack(struct standing *standing, struct bytes packed)
{
    Wire__Standing *message = wire__standing__unpack(NULL, packed.size, packed.data);

    *standing = (struct standing){0};
    if (!message)
        return;
    standing->state = MIN(message->state, SM_MASTER);
    standing->fitness = MIN(message->fitness, FIT_FULLY);
    standing->priority = message->priority & 0xf;
    standing->port_guid = message->port_guid;
    standing->spare.guid = message->spare_guid;
    standing->spare.state =
        message->spare_state <= SPARE_ELSEWHERE ? message->spare_state : SPARE_UNEXAMINED;
    standing->lid = (uint16_t)message->lid;
    standing->flags = message->flags;
    standing->alarms = message->alarms;
    standing->since = message->since;
    standing->superseded = message->superseded;
    copy_printable(standing->offer_to, sizeof(standing->offer_to), message->offer_to);
    copy_printable(standing->why, sizeof(standing->why), message->why);
    if (standing->fitness != FIT_FULLY)
        copy_printable(standing->unfit, sizeof(standing->unfit),
                       message->unfit ? message->unfit : "it ranks last");
    wire__standing__free_unpacked(message, NULL);
}

uint64_t sm_name_hash(const char *name)
{
    return XXH3_64bits(name, strlen(name)) | 1;
}

void sm_info_write(uint8_t data[SMP_DATA_SIZE], const struct sm_info *info)
{
    memset(data, 0, SMP_DATA_SIZE);
    ib_set(data, SMI_GUID, info->port_guid);
    ib_set(data, SMI_KEY, info->key);
    ib_set(data, SMI_ACTIVITY, info->activity);
    ib_set(data, SMI_PRIORITY, info->priority);
    ib_set(data, SMI_STATE, info->state);
    if (!info->name_hash)
        return;
    ib_set(data, MARK_MAGIC, MARK);
    ib_set(data, MARK_NAME_HASH, info->name_hash);
    ib_set(data, MARK_PRIORITY, info->rank.priority);
    ib_set(data, MARK_FITNESS, info->rank.fitness);
    ib_set(data, MARK_LEASED, info->rank.leased);
    ib_set(data, MARK_UNCONFIRMED, info->unconfirmed);
    ib_set(data, MARK_UNDER_FOREIGN, info->under_foreign);
    ib_set(data, MARK_EPOCH_NUMBER, info->rank.epoch_number);
    ib_set(data, MARK_SEQUENCE, info->rank.sequence);
    ib_set(data, MARK_OFFER, info->offer_to);
}

struct sm_info sm_info_read(const uint8_t data[SMP_DATA_SIZE])
{
    struct sm_info info = {
        .port_guid = ib_get(data, SMI_GUID),
        .key = ib_get(data, SMI_KEY),
        .activity = (uint32_t)ib_get(data, SMI_ACTIVITY),
        .priority = (uint8_t)ib_get(data, SMI_PRIORITY),
        .state = ib_get(data, SMI_STATE) <= SM_MASTER ? ib_get(data, SMI_STATE) : SM_INACTIVE,
    };

    if (ib_get(data, MARK_MAGIC) != MARK)
        return info;
    info.name_hash = ib_get(data, MARK_NAME_HASH);
    info.unconfirmed = ib_get(data, MARK_UNCONFIRMED);
    info.under_foreign = ib_get(data, MARK_UNDER_FOREIGN);
    info.offer_to = ib_get(data, MARK_OFFER);
    info.rank = (struct rank){
        .leased = ib_get(data, MARK_LEASED),
        .fitness = MIN(ib_get(data, MARK_FITNESS), FIT_FULLY),
        .epoch_number = (uint32_t)ib_get(data, MARK_EPOCH_NUMBER),
        .sequence = ib_get(data, MARK_SEQUENCE),
        .priority = (uint8_t)ib_get(data, MARK_PRIORITY),
        .port_guid = info.port_guid,
    };
    return info;
}

bool rank_above(const struct rank *a, const struct rank *b)
{
    if (a->offered != b->offered)
        return a->offered;
    if (a->leased != b->leased)
        return a->leased;
    if (a->fitness != b->fitness)
        return a->fitness > b->fitness;
    if (!a->leased && a->epoch_number != b->epoch_number)
        return a->epoch_number > b->epoch_number;
    if (!a->leased && a->sequence != b->sequence)
        return a->sequence > b->sequence;
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->port_guid < b->port_guid;
}

bool sm_outranks(const struct sm_info *a, const struct sm_info *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->port_guid < b->port_guid;
}
