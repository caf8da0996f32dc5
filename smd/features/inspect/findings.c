#include "smd/features/inspect/findings.h"

#include <stdarg.h>

void finding_put(struct findings *findings, const char *kind, const char *format, ...)
{
    char text[1024] = "";
    va_list args;

    if (findings->of_switch_port)
        snprintf(text, sizeof(text), "Port %u: ", findings->of_switch_port);
    va_start(args, format);
    vsnprintf(text + strlen(text), sizeof(text) - strlen(text), format, args);
    va_end(args);
    json_array_append_new(findings->wrong,
                          json_pack("{s:s, s:o}", "kind", kind, "text", json_text(text)));
}
