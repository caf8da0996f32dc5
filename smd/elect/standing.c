#include "smd/elect/standing.h"

#include <stdio.h>

#include "base/message.h"
#include "proto/election.pb-c.h"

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
