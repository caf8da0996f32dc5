#include "base/finding.h"

#include <stdarg.h>
#include <stdio.h>

void finding_add(struct finding *finding, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (finding_has_room(finding))
        vsnprintf(finding->examples[finding->count], sizeof(finding->examples[0]), format, args);
    va_end(args);
    finding->count++;
}
