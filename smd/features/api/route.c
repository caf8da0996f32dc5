#include "smd/features/api/route.h"

#include <stdarg.h>

bool exchange_refuse(struct exchange *exchange, enum http_status status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(exchange->why.text, sizeof(exchange->why.text), format, args);
    va_end(args);
    exchange->refusal = status;
    return false;
}

bool exchange_read_flag(struct exchange *exchange, const struct http_parameter *parameter,
                        bool *flag)
{
    *flag = !parameter->value[0] || strcasecmp(parameter->value, "true") == 0;
    return *flag || strcasecmp(parameter->value, "false") == 0 ||
           exchange_refuse(exchange, HTTP_BAD_REQUEST, "%s must be true or false", parameter->name);
}
