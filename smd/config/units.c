#include "smd/config/units.h"

#include "smd/ib/rate.h"

#define RATE_CODES 64

/* Whether the text is the amount and then one of the units, perhaps after a space. */
static bool is_quantity(const char *text, const char *amount, const char *const *units)
{
    if (strncmp(text, amount, strlen(amount)) != 0)
        return false;
    text += strlen(amount);
    text += strspn(text, " \t");
    for (; *units; units++)
        if (strcasecmp(text, *units) == 0)
            return true;
    return false;
}

bool read_mtu(struct reader *reader, const char *what, const char *text, uint8_t *code)
{
    static const char *const bytes[] = {"", "B", NULL}, *const kibibytes[] = {"K", "KB", "KiB",
                                                                              NULL};
    uint64_t number = 0;
    bool is_number = text_to_number(text, &number);

    for (*code = MTU_256; *code <= MTU_4096; (*code)++) {
        char size[8], kibi[8];

        snprintf(size, sizeof(size), "%u", mtu_bytes(*code));
        snprintf(kibi, sizeof(kibi), "%u", mtu_bytes(*code) / 1024);
        if ((is_number && number == *code) || is_quantity(text, size, bytes) ||
            (*code >= MTU_1024 && is_quantity(text, kibi, kibibytes)))
            return true;
    }
    return reader_fail(reader, "bad %s '%.64s': use 256, 512, 1024, 2048, 4096 or a code, 1 to 5",
                       what, text);
}

bool read_rate(struct reader *reader, const char *what, const char *text, uint8_t *code)
{
    static const char *const units[] = {"", "G", "Gb", "Gbps", "Gb/s", "Gbit/s", NULL};
    uint64_t number;

    /* A bare 10 is the code, as it is to OpenSM. */
    if (text_to_number(text, &number) && number < RATE_CODES && rate_mbps((uint8_t)number)) {
        *code = (uint8_t)number;
        return true;
    }
    for (*code = 0; *code < RATE_CODES; (*code)++)
        if (rate_mbps(*code) && is_quantity(text, rate_name(*code), units))
            return true;
    return reader_fail(reader, "bad %s '%.64s': use a link rate such as 100G, or a code, 2 to 25",
                       what, text);
}
