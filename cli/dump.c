/*
 * smctl dump: the files that OpenSM writes with -D 0x43, and its guid2lid. The tables have tens of
 * millions of lines, so what repeats in them is formatted once.
 */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "smd/features/inspect/subnet.h"
#include "smd/ib/attributes.h"
#include "smd/ib/smp.h"

#define FAR UINT8_MAX

struct dump {
    const struct subnet *subnet; /* with its tables */
    const json_t *lids;          /* the rows of `smctl lids` */
};

static const char *kind_name(const struct device *device, const char *const names[3])
{
    if (device->is_switch)
        return names[0];
    return device->is_router ? names[1] : names[2];
}

static void write_link_end(FILE *out, const struct device_port *port)
{
    const struct device *device = port->device;
    const struct device_port *end = device->is_switch ? device->ports : port;
    const json_t *json = device->json;

    fprintf(out,
            "{ %s%s Ports:%02llX SystemGUID:%016" PRIx64 " NodeGUID:%016" PRIx64
            " PortGUID:%016" PRIx64
            " VenID:%06llX DevID:%04llX Rev:%08llX {%s} LID:%04X PN:%02X } ",
            kind_name(device, (const char *[]){"SW", "Rt", "CA"}),
            strcmp(text_of(end->manager, "role"), "master") == 0 ? "-SM" : "",
            number_of(json, "port_count"), hex_of(json, "system_guid"), device->guid, port->guid,
            number_of(json, "vendor_id"), number_of(json, "device_id"), number_of(json, "revision"),
            device_name_without(device, "{}").text, port->lid, port->number);
}

static const char *translate(const char *word, const char *const pairs[][2])
{
    while ((*pairs)[0] && strcmp((*pairs)[0], word) != 0)
        pairs++;
    return (*pairs)[1];
}

static void write_subnet_list(FILE *out, const struct dump *dump)
{
    static const char *const states[][2] = {
        {"active", "ACT"}, {"armed", "ARM"}, {"init", "INI"}, {NULL, "DWN"}};
    static const char *const speeds[][2] = {{" SDR", "2.5"}, {" DDR", "5"},   {" QDR", "10"},
                                            {" FDR", "14"},  {" EDR", "25"},  {" HDR", "50"},
                                            {" NDR", "100"}, {" XDR", "200"}, {" unknown", "??"},
                                            {"", "??"},      {NULL, NULL}};

    FOR_EACH_DEVICE (device, dump->subnet) {
        FOR_EACH_LINK (port, device) {
            const char *mode = text_of(port->json, "link"), *speed = strchrnul(mode, ' ');
            const char *gbps = translate(speed, speeds); /* a vendor's speed goes by its name */

            write_link_end(out, port);
            write_link_end(out, port->peer);
            fprintf(out, "PHY=%.*s LOG=%s SPD=%s\n", (int)(speed - mode), mode,
                    translate(text_of(port->json, "state"), states), gbps ? gbps : speed + 1);
        }
    }
}

/* The port that has each LID. */
static const struct device_port **index_lids(const struct subnet *subnet, size_t *top)
{
    size_t count = subnet->tables.lid_count;
    const struct device_port **holders = xcalloc(count, sizeof(struct device_port *));

    *top = 0;
    FOR_EACH_DEVICE (device, subnet) {
        for (size_t i = 0; i < (device->is_switch ? 1 : device->port_count); i++) {
            const struct device_port *port = &device->ports[i];

            for (size_t lid = port->lid; lid && lid < MIN(port->lid + (1U << port->lmc), count);
                 lid++) {
                holders[lid] = port;
                *top = MAX(*top, lid);
            }
        }
    }
    return holders;
}

/* Hops between every two switches. */
static uint8_t *measure_distances(const struct subnet *subnet)
{
    size_t count = subnet->switch_count;
    uint8_t *distances = memset(xcalloc(count, count), FAR, count * count);
    uint32_t *queue = xcalloc(count, sizeof(*queue));

    for (size_t from = 0; from < count; from++) {
        uint8_t *row = distances + from * count;

        row[queue[0] = (uint32_t)from] = 0;
        for (size_t i = 0, end = 1; i < end && row[queue[i]] < FAR - 1; i++)
            FOR_EACH_LINK (port, subnet->switches[queue[i]])
                if (neighbour_switch(port) && row[port->peer->device->index] == FAR)
                    row[queue[end++] = port->peer->device->index] = row[queue[i]] + 1;
    }
    free(queue);
    return distances;
}

static void put_digits(char *text, size_t value, unsigned base, size_t count)
{
    for (; count-- > 0; value /= base)
        text[count] = "0123456789ABCDEF"[value % base];
}

/* The fewest hops from a switch to an end port. */
static unsigned hops_to(const struct subnet *subnet, const uint8_t *distances,
                        const struct device *from, const struct device_port *to)
{
    const struct device *last = to->peer ? to->peer->device : to->device;

    if (!last->is_switch)
        return FAR;
    return distances[from->index * subnet->switch_count + last->index] + (to->peer != NULL);
}

static void write_fdb_line(FILE *out, const struct subnet *subnet, const uint8_t *distances,
                           const struct device_port *exit, const struct device_port *to, size_t lid)
{
    const struct device *here = exit->device, *next = exit->peer ? exit->peer->device : here;
    unsigned best = hops_to(subnet, distances, here, to);
    unsigned hops =
        (exit->peer != NULL) + (next->is_switch ? hops_to(subnet, distances, next, to) : 0);
    char line[] = "0x0000 : 000  : 00   : yes\n";

    put_digits(line + 2, lid, 16, 4);
    put_digits(line + 9, exit->number, 10, 3);
    put_digits(line + 16, MIN(hops, 99), 10, 2);
    if (hops <= best) {
        fputs_unlocked(line, out);
        return;
    }
    FOR_EACH_LINK (port, here) {
        if (port->peer == to ||
            (neighbour_switch(port) && hops_to(subnet, distances, port->peer->device, to) < best)) {
            fprintf(out, "%.23sNo %u hop path possible via port %u!\n", line, best, port->number);
            return;
        }
    }
}

static void write_fdbs(FILE *out, const struct dump *dump)
{
    const struct subnet *subnet = dump->subnet;
    uint8_t *distances = measure_distances(subnet);
    size_t top;
    const struct device_port **holders = index_lids(subnet, &top);

    for (size_t at = 0; at < subnet->switch_count && !ferror(out); at++) {
        const struct device *device = subnet->switches[at];
        const struct device_port *exits[UINT8_MAX + 1] = {0};
        const uint8_t *table = route_table(&subnet->tables, at);

        for (size_t i = 0; i < device->port_count; i++)
            exits[device->ports[i].number] = &device->ports[i];
        fprintf(out, "dump_ucast_routes: Switch 0x%016" PRIx64 "\nLID    : Port : Hops : Optimal\n",
                device->guid);
        for (size_t lid = 1; lid <= top; lid++) {
            if (holders[lid] && exits[table[lid]])
                write_fdb_line(out, subnet, distances, exits[table[lid]], holders[lid], lid);
            else
                fprintf(out, "0x%04zX : UNREACHABLE\n", lid);
        }
    }
    free(holders);
    free(distances);
}

/* The digits of the exit port, which are filled in for each switch, start at this column. */
#define LFT_PORT_COLUMN 7

static char *make_lft_line(size_t lid, const struct device_port *holder)
{
    if (!holder)
        return xasprintf("0x%04zx 000 # unknown node and type\n", lid);
    return xasprintf(
        "0x%04zx 000 # %s portguid 0x%016" PRIx64 ": '%s'\n", lid,
        kind_name(holder->device, (const char *[]){"Switch", "Router", "Channel Adapter"}),
        holder->guid, device_name_without(holder->device, "'").text);
}

static void write_lfts(FILE *out, const struct dump *dump)
{
    const struct subnet *subnet = dump->subnet;
    size_t top;
    const struct device_port **holders = index_lids(subnet, &top);
    char **lines = xcalloc(top + 1, sizeof(*lines));

    for (size_t lid = 1; lid <= top; lid++)
        lines[lid] = make_lft_line(lid, holders[lid]);
    for (size_t at = 0; at < subnet->switch_count && !ferror(out); at++) {
        const struct device *device = subnet->switches[at];
        const uint8_t *table = route_table(&subnet->tables, at);

        fprintf(out, "Unicast lids [0-%zu] of switch Lid %u guid 0x%016" PRIx64 " ('%s'):\n", top,
                device->ports[0].lid, device->guid, device_name_without(device, "'").text);
        for (size_t lid = 1; lid <= top; lid++) {
            put_digits(lines[lid] + LFT_PORT_COLUMN, table[lid], 10, 3);
            if (table[lid] != ROUTE_NO_PORT)
                fputs_unlocked(lines[lid], out);
        }
        fprintf(out, "%zu lids dumped\n", top);
    }
    for (size_t lid = 1; lid <= top; lid++)
        free(lines[lid]);
    free(lines);
    free(holders);
}

/* `block` holds each of its positions in turn. */
static void write_mlid(FILE *out, const struct device *device, const uint8_t *block,
                       size_t positions, size_t index, bool *headed)
{
    bool listed = false;

    for (size_t port = 0; port < positions * PORTS_PER_POSITION; port++) {
        const uint8_t *data = block + port / PORTS_PER_POSITION * SMP_DATA_SIZE;
        uint64_t mask = ib_get(data, IB_FIELD(index % MLIDS_PER_BLOCK * 16, 16));

        if (!(mask >> port % PORTS_PER_POSITION & 1))
            continue;
        if (!*headed)
            fprintf(out, "\nSwitch 0x%016" PRIx64 "\nLID    : Out Port(s)\n", device->guid);
        if (!listed)
            fprintf(out, "0x%04zX :", LID_MULTICAST_MIN + index);
        fprintf(out, " 0x%03zX ", port);
        listed = *headed = true;
    }
    if (listed)
        fputc('\n', out);
}

static void write_mcfdbs(FILE *out, const struct dump *dump)
{
    for (size_t at = 0; at < dump->subnet->switch_count; at++) {
        const struct device *device = dump->subnet->switches[at];
        const json_t *report = dump->subnet->reports[at];
        size_t positions = (uint8_t)number_of(device->json, "port_count") / PORTS_PER_POSITION + 1;
        size_t size = strlen(text_of(report, "multicast")) / 2, stride = positions * SMP_DATA_SIZE;
        uint8_t *table = xcalloc(size, 1);
        bool headed = false;

        bytes_of(report, "multicast", table, size);
        for (size_t index = 0; index < size / stride * MLIDS_PER_BLOCK; index++)
            write_mlid(out, device, table + index / MLIDS_PER_BLOCK * stride, positions, index,
                       &headed);
        free(table);
    }
}

static void write_guid2lid(FILE *out, const struct dump *dump)
{
    FOR_EACH_ITEM (row, dump->lids)
        fprintf(out, "%s 0x%04llx 0x%04llx\n\n", text_of(row, "guid"), number_of(row, "lid"),
                number_of(row, "lid") + (1 << (number_of(row, "lmc") & 7)) - 1);
}

static const struct dump_file {
    const char *name;
    void (*write)(FILE *out, const struct dump *dump);
} dump_files[] = {
    {"opensm-subnet.lst", write_subnet_list},
    {"opensm.fdbs", write_fdbs},
    {"opensm.mcfdbs", write_mcfdbs},
    {"opensm-lfts.dump", write_lfts},
    {"guid2lid", write_guid2lid},
};

/* Sets errno on failure. */
static bool write_file(const struct cli *cli, const char *path, const struct dump_file *file,
                       const struct dump *dump, json_t *written)
{
    FILE *out = fopen(path, "wx");

    if (!out)
        return false;
    cli_progress(cli, file->name);
    file->write(out, dump);
    json_array_append_new(
        written, json_pack("{s:s, s:I}", "name", file->name, "bytes", (json_int_t)ftello(out)));

    bool failed = ferror(out);
    return fclose(out) == 0 && !failed;
}

/* An earlier dump is replaced only once all of the new one is written. */
static int write_files(struct cli *cli, const char *directory, const struct dump *dump)
{
    char *drafts[COUNT_OF(dump_files)];
    json_t *written = json_array();
    bool good = true;

    for (size_t i = 0; i < COUNT_OF(dump_files); i++) {
        drafts[i] = xasprintf("%s/.%s.%d", directory, dump_files[i].name, getpid());
        good = good && write_file(cli, drafts[i], &dump_files[i], dump, written);
    }
    int cause = good ? 0 : errno;
    for (size_t i = 0; i < COUNT_OF(dump_files); i++) {
        char *path = xasprintf("%s/%s", directory, dump_files[i].name);

        if (!cause && rename(drafts[i], path) < 0)
            cause = errno;
        unlink(drafts[i]);
        free(drafts[i]);
        free(path);
    }
    json_t *result = json_pack("{s:o, s:o}", "directory", cli_echo(cli, "dir"), "files", written);
    if (!cause)
        return cli_print(cli, result);
    json_decref(result);
    return cli_fail(cli, "cannot write the dump to %s: %s", directory, strerror(cause));
}

/* Tables and the topology that they belong to; if it can wait for that, from a master at rest. */
static struct subnet *fetch_settled(struct cli *cli)
{
    struct subnet *subnet = NULL;
    unsigned attempts = 0;

    do {
        subnet_free(subnet);
        subnet = subnet_fetch_with_tables(cli, "tables");
        if (!subnet)
            return NULL;
    } while ((subnet->changed || subnet->busy) && subnet_try_again(cli, &attempts));
    if (!subnet->changed)
        return subnet;
    subnet_free(subnet);
    cli_fail(cli, "the subnet keeps changing; see smctl events");
    return NULL;
}

static int dialogue(struct cli *cli)
{
    const char *directory = cli_text(cli, "dir");
    struct subnet *subnet = fetch_settled(cli);
    json_t *lids = subnet ? cli->ask(cli, "lids", NULL) : NULL;
    int status = cli->failure;

    if (lids && mkdir(directory, 0777) < 0 && errno != EEXIST)
        status = cli_fail(cli, "cannot create %s: %s", directory, strerror(errno));
    else if (lids)
        status = write_files(cli, directory, &(struct dump){subnet, json_object_get(lids, "lids")});
    json_decref(lids);
    subnet_free(subnet);
    return status;
}

static void show(const struct cli *cli, const json_t *result)
{
    print_rows(cli, json_object_get(result, "files"), "FILE,BYTES", "name,bytes");
}

const struct command dump_command = {
    .name = "dump",
    .topic = TOPIC_LISTS,
    .usage = "DIR",
    .summary = "write OpenSM's dump files",
    .help = "It writes opensm-subnet.lst, opensm.fdbs, opensm.mcfdbs, opensm-lfts.dump and\n"
            "guid2lid from this node's replica, and sends nothing to the fabric. They take about\n"
            "100 bytes for each pair of a switch and a LID.\n\n"
            "  smctl dump fabric && cd fabric\n"
            "  ibdmchk -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs\n",
    .dialogue = dialogue,
    .show = show,
};
