/* `smctl topology`: every node and link, and where the subnet managers are. smctl formats them. */
#include "smd/control/health.h"
#include "smd/control/list.h"
#include "smd/core/cluster.h"
#include "smd/features/forwarding/table_commands.h"
#include "smd/features/inspect/topology_formats.h"
#include "smd/topology/link_tally.h"

static json_t *describe_port(const struct port *port)
{
    json_t *row = json_object();
    struct link_mode active, best;

    put_number(row, "port", port->number);
    if (port_is_end(port)) {
        put(row, "guid", json_hex(port->guid));
        put_number(row, "lid", port_lid(port));
        put_number(row, "lmc", ib_get(port->info, PI_LMC));
    }
    if (port->peer) {
        put_text(row, "state", port_state_name(port_known_state(port)));
        put_flag(row, "degraded", link_is_degraded(port, &active, &best));
        put(row, "link", json_link_mode(active));
        put(row, "supported", json_link_mode(best));
        put(row, "peer_guid", json_hex(port->peer->node->guid));
        put_number(row, "peer_port", port->peer->number);
    }
    return row;
}

static void visit(struct call *call, const struct node *node, json_t *rows)
{
    json_t *row = json_object(), *ports = json_array();

    for (unsigned number = 0; number <= node->port_count; number++)
        if (node->ports[number].peer || (number == 0 && node->type == NODE_SWITCH))
            json_array_append_new(ports, describe_port(&node->ports[number]));
    put(row, "name", json_name(call->fabric, node));
    put_text(row, "type", node_type_name(node->type));
    put(row, "guid", json_hex(node->guid));
    put(row, "system_guid", json_hex(ib_get(node->info, NI_SYSTEM_GUID)));
    put_number(row, "vendor_id", ib_get(node->info, NI_VENDOR_ID));
    put_number(row, "device_id", ib_get(node->info, NI_DEVICE_ID));
    put_number(row, "revision", ib_get(node->info, NI_REVISION));
    put_number(row, "port_count", node->port_count);
    put_flag(row, "host", node_is_host(node));
    if (node->type == NODE_SWITCH) {
        put_flag(row, "enhanced_port0", ib_get(node->switch_info, SI_ENHANCED_PORT0));
        put_number(row, "lid_capacity", ib_get(node->switch_info, SI_LINEAR_CAP));
    }
    put(row, "ports", ports);
    json_array_append_new(rows, row);
}

/* One outside the cluster has no `name`. */
static json_t *describe_manager(const char *name, uint64_t port_guid, const char *role)
{
    return json_pack("{s:o, s:o, s:s}", "name", json_text(name), "guid", json_hex(port_guid),
                     "role", role);
}

static json_t *list_managers(const struct call *call)
{
    json_t *list = json_array();
    const struct manager_status *status = call->status;

    for (const struct node_status *node = status->nodes; node < status->nodes + status->node_count;
         node++) {
        uint64_t guid =
            node->port_guid ? node->port_guid : cluster_port_of(call->fabric, node->name);

        if (guid)
            json_array_append_new(list, describe_manager(node->name, guid, node_role(node)));
    }
    for (size_t i = 0; i < status->foreign_count; i++)
        json_array_append_new(list, describe_manager(NULL, status->foreign[i].port_guid,
                                                     sm_state_name(status->foreign[i].state)));
    return list;
}

static void run(struct call *call)
{
    if (call->round == 0)
        call_part(call, json_pack("{s:o, s:o}", "first_version", json_subnet_version(call->fabric),
                                  "managers", list_managers(call)));
    if (walk_nodes(call, "nodes", visit))
        finish_with_version(call);
}

/* ibsim takes '=' anywhere on a port's line for an option, and "lid 5" for the port's own LID. */
static struct phrase quotable(const struct device *device)
{
    struct phrase name = device_name_without(device, "\"=");

    for (char *word = name.text; (word = strstr(word, "lid "));)
        word[strlen("lid")] = '_';
    return name;
}

static char kind_letter(const struct device *device)
{
    if (device->is_switch)
        return 'S';
    return device->is_router ? 'R' : 'H';
}

static void write_port_number(FILE *out, const struct device_port *port)
{
    fprintf(out, "[%u]", port->number);
    if (!port->device->is_switch)
        fprintf(out, "(%" PRIx64 ") ", port->guid);
}

static void write_link(FILE *out, const struct device_port *port)
{
    const struct device_port *peer = port->peer;
    const char *mode = text_of(port->json, "link"), *speed = strchrnul(mode, ' ');

    write_port_number(out, port);
    fprintf(out, "\t\"%c-%016" PRIx64 "\"", kind_letter(peer->device), peer->device->guid);
    write_port_number(out, peer);
    fputs("\t\t# ", out);
    if (!port->device->is_switch)
        fprintf(out, "lid %u lmc %u ", port->lid, port->lmc);
    fprintf(out, "\"%s\" lid %u %.*s%s\n", quotable(peer->device).text, peer->lid,
            (int)(speed - mode), mode, speed + (*speed == ' '));
}

static void write_device(FILE *out, const struct device *device)
{
    const json_t *json = device->json;

    fprintf(out, "\nvendid=0x%llx\ndevid=0x%llx\nsysimgguid=0x%" PRIx64 "\n",
            number_of(json, "vendor_id"), number_of(json, "device_id"),
            hex_of(json, "system_guid"));
    if (device->is_switch)
        fprintf(out, "switchguid=0x%" PRIx64 "(%" PRIx64 ")\nSwitch", device->guid,
                device->ports[0].guid);
    else
        fprintf(out, "%sguid=0x%" PRIx64 "\n%s", device->is_router ? "rt" : "ca", device->guid,
                device->is_router ? "Rt" : "Ca");
    fprintf(out, "\t%lld \"%c-%016" PRIx64 "\"\t\t# \"%s\"", number_of(json, "port_count"),
            kind_letter(device), device->guid, quotable(device).text);
    if (device->is_switch)
        fprintf(out, " %s port 0 lid %u lmc %u",
                flag_of(json, "enhanced_port0") ? "enhanced" : "base", device->ports[0].lid,
                device->ports[0].lmc);
    fputc('\n', out);
    FOR_EACH_LINK (port, device)
        write_link(out, port);
}

static void write_ibnetdiscover(FILE *out, const struct subnet *subnet)
{
    fputs("#\n# Topology file: generated by smctl topology\n#\n", out);
    for (size_t i = 0; i < subnet->switch_count; i++)
        write_device(out, subnet->switches[i]);
    FOR_EACH_DEVICE (device, subnet)
        if (!device->is_switch)
            write_device(out, device);
}

static const struct format {
    const char *name;
    void (*write)(FILE *out, const struct subnet *subnet);
} formats[] = {{"ibnetdiscover", write_ibnetdiscover}, {"slurm", write_slurm}, {"dot", write_dot}};

static json_t *render(const struct format *format, struct subnet *subnet)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    subnet_find_tiers(subnet);
    format->write(out, subnet);
    fclose(out);

    json_t *result = json_pack("{s:s, s:s}", "format", format->name, "text", text);
    free(text);
    return result;
}

static int dialogue(struct cli *cli)
{
    const char *name = cli_text(cli, "format");
    const struct format *format = formats, *end = formats + COUNT_OF(formats);

    while (name && format < end && strcasecmp(name, format->name) != 0)
        format++;
    if (format == end) {
        cli_fail(cli, "--format is ibnetdiscover, slurm or dot, not %s", name);
        return EXIT_USAGE;
    }
    struct subnet *subnet = subnet_fetch(cli);
    if (!subnet)
        return cli->failure;
    if (format->write == write_dot) {
        json_t *cabling = cli_ask_quietly(cli, "cabling", NULL); /* an older daemon has none */

        subnet->faults = json_incref(json_object_get(cabling, "faults"));
        json_decref(cabling);
    }

    int status =
        cli_print(cli, cli->json && !name ? json_incref(subnet->json) : render(format, subnet));
    subnet_free(subnet);
    return status;
}

static void show(const struct cli *cli, const json_t *result)
{
    fputs(text_of(result, "text"), cli->out);
}

const struct command topology_command = {
    .name = "topology",
    .topic = TOPIC_LISTS,
    .usage = "[--format FORMAT]",
    .summary = "print the nodes and links, for ibsim, Slurm or Graphviz",
    .help = "FORMAT is one of:\n"
            "  ibnetdiscover  the default: what that tool prints, and ibsim loads\n"
            "  slurm          a topology.conf for Slurm's topology/tree\n"
            "  dot            a picture that marks managers, and slow, missing or stray links\n\n"
            "--json alone lists the nodes and their ports. Nothing is sent to the fabric.\n\n"
            "  smctl topology > fabric.topo\n"
            "  smctl topology --format slurm > /etc/slurm/topology.conf\n"
            "  smctl topology --format dot | dot -Tpng > fabric.png\n",
    .dialogue = dialogue,
    .show = show,
    .run = run,
    .timeout = WALK_TIMEOUT,
    .changes_nothing = true,
};
