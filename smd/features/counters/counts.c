#include "smd/features/counters/counts.h"

#define AT(byte, bits) IB_FIELD((byte)*8, bits)
#define BYTES_PER_WORD 4
#define FEC_LANES 12

enum {
    CPI_FEC = IB_FIELD(17, 1),
    CPI_WAITS = IB_FIELD(19, 1),
    CPI_EXTENDED = IB_FIELD(21, 2), /* with the unicast and multicast counters, or without */
    CPI_WIDE_ERRORS = IB_FIELD(57, 1),
};

static const struct {
    const char *name;
    ib_field narrow, wide; /* in PortCounters, and in PortCountersExtended */
} counters[COUNTER_COUNT] = {
    [COUNTER_SYMBOL_ERRORS] = {"symbol_errors", AT(4, 16), AT(72, 64)},
    [COUNTER_RECEIVE_ERRORS] = {"receive_errors", AT(8, 16), AT(96, 64)},
    [COUNTER_UNCORRECTABLE_BLOCKS] = {"uncorrectable_blocks", 0, 0},
    [COUNTER_LINK_RECOVERIES] = {"link_recoveries", AT(6, 8), AT(80, 64)},
    [COUNTER_INTEGRITY_ERRORS] = {"integrity_errors", AT(19, 4), AT(144, 64)},
    [COUNTER_BUFFER_OVERRUNS] = {"buffer_overruns", IB_FIELD(156, 4), AT(152, 64)},
    [COUNTER_LINK_DOWNS] = {"link_downs", AT(7, 8), AT(88, 64)},
    [COUNTER_TRANSMIT_WAITS] = {"transmit_waits", AT(40, 32), AT(168, 64)},
    [COUNTER_TRANSMIT_DISCARDS] = {"transmit_discards", AT(14, 16), AT(120, 64)},
    [COUNTER_REMOTE_ERRORS] = {"remote_errors", AT(10, 16), AT(104, 64)},
    [COUNTER_RELAY_ERRORS] = {"relay_errors", AT(12, 16), AT(112, 64)},
    [COUNTER_TRANSMIT_CONSTRAINT_ERRORS] = {"transmit_constraint_errors", AT(16, 8), AT(128, 64)},
    [COUNTER_RECEIVE_CONSTRAINT_ERRORS] = {"receive_constraint_errors", AT(17, 8), AT(136, 64)},
    [COUNTER_VL15_DROPS] = {"vl15_drops", AT(22, 16), AT(160, 64)},
    [COUNTER_CORRECTED_BLOCKS] = {"corrected_blocks", 0, 0},
    [COUNTER_TRANSMIT_BYTES] = {"transmit_bytes", AT(24, 32), AT(8, 64)},
    [COUNTER_RECEIVE_BYTES] = {"receive_bytes", AT(28, 32), AT(16, 64)},
    [COUNTER_TRANSMIT_PACKETS] = {"transmit_packets", AT(32, 32), AT(24, 64)},
    [COUNTER_RECEIVE_PACKETS] = {"receive_packets", AT(36, 32), AT(32, 64)},
};

const char *counter_name(enum counter counter)
{
    return counters[counter].name;
}

struct abilities abilities_from(const uint8_t *class_port_info)
{
    bool extended = ib_get(class_port_info, CPI_EXTENDED);

    return (struct abilities){
        .waits = ib_get(class_port_info, CPI_WAITS),
        .wide_traffic = extended,
        .wide_errors = extended && ib_get(class_port_info, CPI_WIDE_ERRORS),
        .fec = ib_get(class_port_info, CPI_FEC),
    };
}

static void add(struct counts *counts, enum counter counter, const uint8_t *data, ib_field field)
{
    bool in_words = counter == COUNTER_TRANSMIT_BYTES || counter == COUNTER_RECEIVE_BYTES;
    uint64_t value = ib_get(data, field);

    counts->of[counter] += in_words ? value * BYTES_PER_WORD : value;
    counts->known |= COUNTER_BIT(counter);
    if (value == ib_field_mask(field))
        counts->saturated |= COUNTER_BIT(counter);
}

/* Linux's drivers fill in PortXmitWait without promising it. */
static void take_narrow(struct counts *counts, const uint8_t *data, struct abilities abilities)
{
    for (enum counter each = 0; each < COUNTER_COUNT; each++)
        if (counters[each].narrow)
            add(counts, each, data, counters[each].narrow);
    if (!abilities.waits && !counts->of[COUNTER_TRANSMIT_WAITS])
        counts->known &= ~COUNTER_BIT(COUNTER_TRANSMIT_WAITS);
}

static void take_wide(struct counts *counts, const uint8_t *data, struct abilities abilities)
{
    for (enum counter each = abilities.wide_errors ? 0 : COUNTER_TRANSMIT_BYTES;
         each < COUNTER_COUNT; each++) {
        if (counters[each].wide) {
            counts->of[each] = 0;
            counts->saturated &= ~COUNTER_BIT(each);
            counts->wide |= COUNTER_BIT(each);
            add(counts, each, data, counters[each].wide);
        }
    }
}

/*
 * Reed-Solomon FEC counts blocks for the port, and the older kind for each lane. Each form reserves
 * the bytes in which the other has its uncorrectable blocks, so the link's mode need not be asked.
 */
static void take_fec(struct counts *counts, const uint8_t *data)
{
    const ib_field port_corrected = AT(140, 32), port_uncorrectable = AT(144, 32);
    bool by_lane = !ib_get(data, port_corrected);

    add(counts, COUNTER_CORRECTED_BLOCKS, data, port_corrected);
    add(counts, COUNTER_UNCORRECTABLE_BLOCKS, data, port_uncorrectable);
    for (unsigned lane = 0; by_lane && lane < FEC_LANES; lane++) {
        add(counts, COUNTER_CORRECTED_BLOCKS, data, AT(44 + 4 * lane, 32));
        add(counts, COUNTER_UNCORRECTABLE_BLOCKS, data, AT(92 + 4 * lane, 32));
    }
}

void counts_take(struct counts *counts, uint16_t attribute, const uint8_t *data,
                 struct abilities abilities)
{
    if (attribute == PM_PORT_COUNTERS)
        take_narrow(counts, data, abilities);
    else if (attribute == PM_PORT_COUNTERS_EXTENDED)
        take_wide(counts, data, abilities);
    else
        take_fec(counts, data);
}
