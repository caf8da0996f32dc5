/* The commands that print one table. */
#include "cli/cli.h"
#include "cli/render.h"

#define FILTER_HELP                                                                                \
    "FILTER keeps the rows in which some field contains it, in any letter case. FIELD=VALUE and\n" \
    "FIELD!=VALUE compare one field, named as in --json, or its first word. Commas join them.\n\n"

static void show_nodes(const json_t *result)
{
    sort_rows(json_object_get(result, "nodes"), "name");
    print_rows(result, "nodes", "NAME,TYPE,GUID,LID,PORTS,LINKED",
               "name,type,guid,lid,ports,linked");
}

static void show_ports(const json_t *result)
{
    json_t *rows = json_object_get(result, "ports"), *row;
    size_t i;

    json_array_foreach (rows, i, row) {
        json_object_set_new(row, "name", json_string(name_of(row, "name", "guid").text));
        json_object_set_new(row, "peer", json_string(name_of(row, "peer", "peer_guid").text));
    }
    sort_rows(rows, "name");
    print_rows(result, "ports", "NODE,PORT,LID,STATE,PHYSICAL,LINK,MTU,PEER,PEER PORT",
               "name,port,lid,state,physical,link,mtu,peer,peer_port");
}

static void show_lids(const json_t *result)
{
    print_rows(result, "lids", "LID,LMC,GUID,PRESENT,NODE,PORT", "lid,lmc,guid,present,name,port");
}

static void show_groups(const json_t *result)
{
    if (json_object_get(result, "members"))
        print_rows(result, "members", "MGID,MLID,NODE,GUID,JOIN,PROXY",
                   "mgid,mlid,name,guid,join,proxy");
    else
        print_rows(result, "groups", "MGID,MLID,P_KEY,MTU,GBIT/S,SL,PERMANENT,MEMBERS",
                   "mgid,mlid,pkey,mtu,rate_gbps,sl,permanent,members");
}

static void show_services(const json_t *result)
{
    print_rows(result, "services", "NAME,ID,GID,P_KEY,OWNER,LEASE",
               "name,id,gid,pkey,owner,lease_ms");
}

static void show_partitions(const json_t *result)
{
    print_rows(result, "partitions", "NAME,P_KEY,IPOIB,SL,FULL,LIMITED",
               "name,pkey,ipoib,sl,full,limited");
}

const struct cli_command cli_nodes = {
    .name = "nodes",
    .usage = "[FILTER]",
    .summary = "list the switches, adapters and routers",
    .help = FILTER_HELP "  smctl nodes type=switch\n",
    .show = show_nodes,
};

const struct cli_command cli_ports = {
    .name = "ports",
    .usage = "[FILTER]",
    .summary = "list the ports, with their links and peers",
    .help = FILTER_HELP "  smctl ports name=leaf1\n  smctl ports 'leaf,state!=active'\n",
    .show = show_ports,
};

const struct cli_command cli_lids = {
    .name = "lids",
    .usage = "[FILTER]",
    .summary = "list the LIDs given out, to absent ports too",
    .help = FILTER_HELP "  smctl lids present=false\n",
    .show = show_lids,
};

static void show_forgotten(const json_t *result)
{
    size_t count = json_array_size(json_object_get(result, "lids"));

    if (count)
        show_lids(result);
    printf("Freed the LIDs of %zu absent port%s.\n", count, count == 1 ? "" : "s");
}

const struct cli_command cli_lids_forget = {
    .name = "lids forget",
    .usage = "[FILTER]",
    .summary = "free the LIDs of absent ports",
    .help =
        "Those that pass the filter, or all; never a cluster member's. A port that returns may\n"
        "then get another LID. When none is free, smd itself takes the one absent longest.\n\n"
        "  smctl lids forget\n  smctl lids forget guid=0x0002c90300000051\n",
    .show = show_forgotten,
};

const struct cli_command cli_groups = {
    .name = "groups",
    .usage = "[FILTER] [--members]",
    .summary = "list the multicast groups, or their members",
    .help = FILTER_HELP "  smctl groups\n  smctl groups --members host7\n",
    .show = show_groups,
};

const struct cli_command cli_services = {
    .name = "services",
    .usage = "[FILTER]",
    .summary = "list the services that hosts have registered",
    .help = FILTER_HELP "  smctl services pkey=0xffff\n",
    .show = show_services,
};

const struct cli_command cli_partitions = {
    .name = "partitions",
    .usage = "[FILTER]",
    .summary = "list the partitions, and how many ports hold each",
    .help = FILTER_HELP "  smctl partitions storage\n",
    .show = show_partitions,
};
