#include "smd/features/paths/path.h"

#include "smd/features/paths/parameters.h"
#include "smd/ib/sa_wire.h"

static void find_limiting_hops(struct path *path)
{
    path->rate_hop = path->mtu_hop = PATH_NO_HOP;
    for (int i = (int)path->hop_count - 1; i >= 0; i--) {
        if (path->hops[i].rate == path->rate)
            path->rate_hop = i;
        if (path->hops[i].mtu == path->mtu)
            path->mtu_hop = i;
    }
}

/* Returns NULL, or why there is no path. */
static const char *explain(const struct fabric *fabric, const struct endport *source,
                           const struct endport *destination, struct path *path)
{
    static const uint8_t anything[PATH_RECORD_SIZE];
    struct path_request request = {
        .fabric = fabric,
        .wanted = anything,
        .way = {.source = source,
                .destination = destination,
                .slid = path->slid,
                .dlid = path->dlid},
    };
    struct tracer tracer = {0};
    bool connected = source && destination && tracer_follow(&tracer, fabric, &request.way, path);

    tracer_clear(&tracer);
    if (!connected)
        return "they are not connected";

    struct path_parameters parameters;
    const char *why = path_parameters_choose(&request, &parameters);
    if (why && !pkeys_common(source->usable, destination->usable) &&
        endports_share_pkey(source, destination))
        return "a switch port drops the P_Keys that they share";
    if (why)
        return why;
    path->pkey = parameters.pkey;
    path->rate = parameters.rate;
    path->mtu = parameters.mtu;
    path->lifetime = parameters.lifetime;
    path->sl = parameters.sl;
    path->reversible = parameters.reversible;
    find_limiting_hops(path);
    return NULL;
}

bool path_explain(const struct fabric *fabric, const struct port *source,
                  const struct port *destination, struct path *path, struct error *error)
{
    *path = (struct path){.slid = port_lid(source), .dlid = port_lid(destination)};
    if (!path->slid || !path->dlid)
        return fail_with(error, "%s has no LID",
                         port_name(fabric->policy, path->slid ? destination : source).text);

    struct directory directory = {.fabric = fabric};
    const char *why = explain(fabric, directory_by_lid(&directory, path->slid),
                              directory_by_lid(&directory, path->dlid), path);
    directory_clear(&directory);
    if (why)
        return fail_with(error, "no path from %s to %s: %s", port_name(fabric->policy, source).text,
                         port_name(fabric->policy, destination).text, why);
    return true;
}
