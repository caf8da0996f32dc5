/* What all sections of qos-policy.conf are written in. */
#pragma once

#include "smd/config/reader.h"
#include "smd/features/qos/ranges.h"

#define SDP_SERVICES 0x10000
#define IP_SERVICES 0x1060000 /* rdma_cm's, for TCP ports */

enum range_kind {
    OF_GUIDS,
    OF_SERVICE_IDS,
    OF_CLASSES,
    OF_PKEYS,
    OF_SDP_PORTS, /* these two give service IDs */
    OF_TCP_PORTS
};

extern const struct line_habits qos_habits;

/* As read_word, for the words that OpenSM knows only in small letters. */
int qos_read_keyword(struct reader *reader, const char *what, const char *text,
                     const char *const *words);

/* Adds "1, 5-7" to the set. */
void qos_read_ranges(struct reader *reader, char *list, enum range_kind kind, struct range_set *set,
                     size_t owner);
