#include "smd/features/cabling/port_label.h"

#include <ctype.h>

#define CAGES 32
#define PARTS_MAX 4

/* Returns how many numbers the slashes separate, or 0 if the text is anything else. */
static size_t read_parts(const char *text, uint8_t parts[PARTS_MAX])
{
    for (size_t count = 0; count < PARTS_MAX && isdigit((unsigned char)*text);) {
        char *end;
        unsigned long number = strtoul(text, &end, 10);

        if (number == 0 || number > CAGES)
            return 0;
        parts[count++] = (uint8_t)number;
        if (*end != '/')
            return *end ? 0 : count;
        text = end + 1;
    }
    return 0;
}

bool port_label_parse(const char *text, struct port_label *label)
{
    uint8_t parts[PARTS_MAX] = {0};

    if (strncasecmp(text, "ib", strlen("ib")) == 0)
        text += strlen("ib");

    size_t count = read_parts(text + strspn(text, " "), parts);
    size_t chip = count > 2 && parts[0] == 1;
    struct port_label read = {parts[chip], parts[chip + 1], parts[chip + 2], false};

    if (count < 2 || count > chip + 3 || read.port > 2 || read.half > 2)
        return false;
    read.may_be_a_half = chip && !read.half && read.cage <= 2 && read.cage + read.port > 2;
    *label = read;
    return true;
}

uint8_t port_label_number(struct port_label label, bool is_split_ready)
{
    unsigned number = 2U * (label.cage - 1) + label.port;

    if (!is_split_ready)
        return label.half ? 0 : (uint8_t)number;
    return label.may_be_a_half ? 0 : (uint8_t)(2 * number - (label.half != 2));
}
