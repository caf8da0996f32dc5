#include "smd/features/paths/path.h"

#include "smd/features/paths/terms.h"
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

bool path_explain(const struct fabric *fabric, const struct port *source,
                  const struct port *destination, struct path *path, struct error *error)
{
    static const uint8_t anything[PATH_RECORD_SIZE];
    struct pkey_set rooms[2];
    struct path_request request = {fabric,
                                   anything,
                                   0,
                                   port_end(source),
                                   port_end(destination),
                                   pkeys_passed(fabric, source, &rooms[0]),
                                   pkeys_passed(fabric, destination, &rooms[1])};

    *path = (struct path){.slid = port_lid(source), .dlid = port_lid(destination)};
    if (!path->slid || !path->dlid)
        return fail_with(error, "%s has no LID",
                         port_name(fabric->policy, path->slid ? destination : source).text);

    struct walker *walker = walker_new(fabric);
    struct walk walk;
    struct terminal from = terminal_of(request.source), to = terminal_of(request.destination);
    bool connected = walker_walk(walker, &from, &to, &walk, path);
    walker_free(walker);

    struct path_terms terms;
    const char *why =
        connected ? path_terms_settle(&request, &walk, &terms) : "they are not connected";
    if (why && connected && !pkeys_common(request.source_pkeys, request.destination_pkeys) &&
        ports_share_pkey(fabric, source, destination))
        why = "a switch port drops the P_Keys that they share";
    if (why)
        return fail_with(error, "no path from %s to %s: %s", port_name(fabric->policy, source).text,
                         port_name(fabric->policy, destination).text, why);
    path->pkey = terms.pkey;
    path->rate = terms.rate;
    path->mtu = terms.mtu;
    path->lifetime = terms.lifetime;
    path->sl = terms.sl;
    path->reversible = terms.reversible;
    find_limiting_hops(path);
    return true;
}
