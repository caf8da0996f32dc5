#include "smd/features/api/ufm_values.h"

#include <ctype.h>

#include "smd/ib/mad.h"

#define GUID_DIGITS 16

/* With or without "0x". Returns the number of digits, or 0. */
static size_t read_hex(const char *text, size_t size, uint64_t *value)
{
    size_t prefix = size >= 2 && strncasecmp(text, "0x", 2) == 0 ? 2 : 0;
    char digits[GUID_DIGITS + 1] = "";

    if (size - prefix > GUID_DIGITS)
        return 0;
    for (size_t i = prefix; i < size; i++)
        if (!isxdigit((unsigned char)(digits[i - prefix] = text[i])))
            return 0;
    *value = strtoull(digits, NULL, 16);
    return size - prefix;
}

/* With the top bit ignored, a client could take another tenant's P_Key for a free one. */
bool ufm_take_pkey(struct exchange *exchange, const char *text)
{
    uint64_t pkey;

    if (!text || !read_hex(text, strlen(text), &pkey) || !pkey || pkey > PKEY_BASE)
        return exchange_refuse(exchange, HTTP_BAD_REQUEST,
                               "a P_Key is a hexadecimal string, from \"0x1\" to \"0x7fff\"");
    put_number(exchange->order.arguments, "pkey", pkey);
    return true;
}

json_t *ufm_read_guid(struct exchange *exchange, const char *text, size_t size)
{
    uint64_t guid;

    if (text && read_hex(text, size, &guid) == GUID_DIGITS && guid)
        return ufm_guid(guid);
    exchange_refuse(exchange, HTTP_BAD_REQUEST,
                    "\"%.*s\" is not a GUID, which is a string of 16 hexadecimal digits",
                    (int)MIN(size, 40), text ? text : "");
    return NULL;
}

json_t *ufm_guid(uint64_t guid)
{
    return json_sprintf("%016" PRIx64, guid);
}
