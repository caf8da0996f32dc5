/* `smctl path`: what the SA would answer, and the way that packets take. */
#include "smd/control/lookup.h"
#include "smd/features/paths/path.h"

static json_t *describe_hop(const struct fabric *fabric, const struct path *path, int index)
{
    const struct path_hop *hop = &path->hops[index];
    struct speed_source source = port_speed_source(hop->from);
    json_t *result = json_object();

    put(result, "from", json_port(fabric, hop->from));
    put(result, "to", json_port(fabric, hop->to));
    put(result, "link", json_link_mode(link_mode_active(&source)));
    put(result, "rate_gbps", json_rate(hop->rate));
    put_number(result, "mtu", mtu_bytes(hop->mtu));
    put_flag(result, "limits_rate", index == path->rate_hop);
    put_flag(result, "limits_mtu", index == path->mtu_hop);
    return result;
}

static void run(struct call *call)
{
    const struct port *source = call_port(call, "src");
    const struct port *destination = source ? call_port(call, "dst") : NULL;
    struct error error;
    struct path path;

    if (!destination)
        return;
    source = port_end(source);
    destination = port_end(destination);
    if (!path_explain(call->fabric, source, destination, &path, &error)) {
        call_fail(call, "%s", error.text);
        return;
    }

    json_t *result = json_object(), *hops = json_array();
    for (size_t i = 0; i < path.hop_count; i++)
        json_array_append_new(hops, describe_hop(call->fabric, &path, (int)i));
    put(result, "source", json_port(call->fabric, source));
    put(result, "destination", json_port(call->fabric, destination));
    put(result, "rate_gbps", json_rate(path.rate));
    put_number(result, "rate_code", path.rate);
    put_number(result, "mtu", mtu_bytes(path.mtu));
    put(result, "pkey", json_hex16(path.pkey));
    put_number(result, "sl", path.sl);
    put_flag(result, "reversible", path.reversible);
    put_flag(result, "routed", !path.unrouted);
    put(result, "hops", hops);
    call_done(call, result);
}

const struct command path_command = {
    .name = "path",
    .run = run,
    .reads_replica = true,
};
