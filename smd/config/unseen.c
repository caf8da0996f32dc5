#include "smd/config/unseen.h"

#include <stdio.h>

#include "smd/ib/mad.h"

void unseen_add(struct unseen *unseen, uint64_t guid)
{
    if (unseen->count < UNSEEN_SHOWN)
        unseen->first[unseen->count] = guid;
    unseen->count++;
}

struct error unseen_warning(const struct unseen *unseen, const char *lister)
{
    char guids[UNSEEN_SHOWN * 24] = "";
    struct error line;

    for (size_t i = 0, used = 0; i < MIN(unseen->count, UNSEEN_SHOWN); i++)
        used += (size_t)snprintf(guids + used, sizeof(guids) - used, "%s" GUID_FORMAT,
                                 i ? ", " : "", unseen->first[i]);
    fail_with(&line, "%s %zu %s never seen on this fabric, perhaps mistyped: %s%s", lister,
              unseen->count, unseen->count == 1 ? "GUID" : "GUIDs", guids,
              unseen->count > UNSEEN_SHOWN ? ", ..." : "");
    return line;
}
