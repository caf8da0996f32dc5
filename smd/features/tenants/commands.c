#include "smd/features/tenants/commands.h"

#include <ctype.h>

#include "smd/features/tenants/arguments.h"
#include "smd/features/tenants/hosts.h"
#include "smd/features/tenants/requests.h"

#define LINES_SHOWN_MAX 20

/* A deleted tenant counts if none exists, so that a repeat waits for the ports as well. */
static const struct tenant *tenant_named(struct call *call, const char *name)
{
    const struct sorted *namesakes = tenants_named(call->fabric, name);
    const struct tenant *found = NULL;

    for (size_t i = 0; i < namesakes->count; i++) {
        const struct tenant *tenant = namesakes->items[i];

        if (tenant_exists(found) && tenant_exists(tenant)) {
            outcome_refuse(call, CHANGE_CONFLICT,
                           "0x%04x and 0x%04x are both named %s: give the P_Key for the name",
                           found->partition.pkey, tenant->partition.pkey, name);
            return NULL;
        }
        found = tenant_exists(found) ? found : tenant;
    }
    return found;
}

/* By its name or its P_Key. The change refuses one of the file's. */
static bool find_partition(struct call *call, struct tenant_change *change)
{
    const char *name = text_of(call->arguments, "name");
    const struct partitions *file = policy_partitions(call->fabric->policy);

    if (isdigit((unsigned char)name[0]))
        return read_pkey_argument(call, "name", &change->pkey);

    const struct tenant *tenant = tenant_named(call, name);
    if (((struct outcome *)call->state)->failure)
        return false;
    if (tenant && (tenant_exists(tenant) || change->delete))
        change->pkey = tenant->partition.pkey;
    for (size_t i = 0; !tenant_exists(tenant) && i < file->count; i++)
        if (strcasecmp(file->list[i].name, name) == 0)
            change->pkey = file->list[i].pkey;
    return change->pkey ||
           outcome_refuse(call, CHANGE_NOT_FOUND, "no partition is named %.80s", name);
}

static bool read_ports(struct call *call, struct tenant_change *change, struct member_change model)
{
    const json_t *ports = json_object_get(call->arguments, "port");
    const char **names = xcalloc(json_array_size(ports), sizeof(*names)), *wrong = NULL;
    size_t name_count = 0;

    change->members = xcalloc(json_array_size(ports), sizeof(*change->members));
    FOR_EACH_ITEM (port, ports) {
        const char *text = json_is_string(port) ? json_string_value(port) : "";

        if (parse_guid(text, &model.guid))
            change->members[change->count++] = model;
        else
            names[name_count++] = text;
    }
    wrong = hosts_resolve(call->fabric, names, name_count, model, change);
    free(names);
    if (wrong)
        return outcome_refuse(call, CHANGE_NOT_FOUND,
                              "'%.80s' is neither a port GUID, such as 0x0002c90300000041, nor the "
                              "name of a host on the fabric or in the node name map",
                              wrong);
    return change->count > 0 || outcome_refuse(call, CHANGE_INVALID, "no port was named");
}

static bool read_create(struct call *call, struct tenant_change *change)
{
    change->create = true;
    change->name = call_text(call, "name") ? call_text(call, "name") : "";
    if (call_flag(call, "ipoib") && call_flag(call, "no-ipoib"))
        return outcome_refuse(call, CHANGE_INVALID, "give --ipoib or --no-ipoib, not both");
    if (call_flag(call, "ipoib") || call_flag(call, "no-ipoib"))
        change->ipoib = call_flag(call, "ipoib");
    return read_pkey_argument(call, "pkey", &change->pkey) && read_value_arguments(call, change);
}

static bool read_delete(struct call *call, struct tenant_change *change)
{
    change->delete = true;
    return find_partition(call, change);
}

static bool read_add(struct call *call, struct tenant_change *change)
{
    struct member_change model = {.limited = call_flag(call, "limited"),
                                  .index0 = call_flag(call, "index0")};

    return find_partition(call, change) && read_ports(call, change, model);
}

static bool read_remove(struct call *call, struct tenant_change *change)
{
    return find_partition(call, change) &&
           read_ports(call, change, (struct member_change){.remove = true});
}

static void run(struct call *call, change_reader *read)
{
    const struct outcome *outcome = call->state;

    if (!outcome_step(call, read))
        return;
    if (read == read_delete && outcome->failure == CHANGE_NOT_FOUND)
        call_done(call, json_pack("{so sn sb sb sb si s[] s[] s[]}", "name",
                                  json_text(call_text(call, "name")), "pkey", "existed", false,
                                  "exists", false, "changed", false, "members", 0, "ports",
                                  "unreachable", "warnings"));
    else if (outcome->failure)
        call_fail(call, "%s", outcome->error.text);
    else
        call_done_with_result(call);
}

static void run_create(struct call *call)
{
    run(call, read_create);
}

static void run_delete(struct call *call)
{
    run(call, read_delete);
}

static void run_add(struct call *call)
{
    run(call, read_add);
}

static void run_remove(struct call *call)
{
    run(call, read_remove);
}

/* Every adapter that a name stood for is shown, since one may only have claimed that name. */
static void show_ports(const struct cli *cli, const json_t *result)
{
    const json_t *unreachable = json_object_get(result, "unreachable");
    size_t count = json_array_size(unreachable);

    FOR_EACH_ITEM (port, json_object_get(result, "ports"))
        print(cli, "  %s  %s\n", text_of(port, "guid"), text_of(port, "name"));
    if (count)
        print_in(cli, WARN, "These get the change when they can be reached:\n");
    for (size_t i = 0; i < MIN(count, LINES_SHOWN_MAX); i++) {
        const json_t *port = json_array_get(unreachable, i);

        print(cli, "  %s  %s: %s\n", text_of(port, "guid"), text_of(port, "name"),
              text_of(port, "why"));
    }
    if (count > LINES_SHOWN_MAX)
        print(cli, "  and %zu more, which --json lists\n", count - LINES_SHOWN_MAX);
}

static void show(const struct cli *cli, const json_t *result)
{
    show_warnings(cli, result);
    if (flag_of(result, "exists"))
        print(cli, "Partition %s (%s) %s %s.%s\n", text_of(result, "name"), text_of(result, "pkey"),
              flag_of(result, "existed") ? "has" : "is created, and has",
              count_of(result, "members", "member", "members").text,
              flag_of(result, "changed") ? "" : " Nothing changed.");
    else if (flag_of(result, "existed"))
        print(cli, "Partition %s (%s) is deleted.\n", text_of(result, "name"),
              text_of(result, "pkey"));
    else
        print(cli, "There is no partition %s. Nothing changed.\n", cli_text(cli, "name"));
    show_ports(cli, result);
}

#define CHANGE_COMMAND                                                                             \
    .topic = TOPIC_CHANGES, .show = show, .on_master = true, .timeout = CHANGE_TIMEOUT,            \
    .state_size = sizeof(struct outcome), .release = outcome_release

static const struct command create_command = {
    .name = "partition create",
    .usage = "NAME PKEY [--mtu BYTES] [--rate RATE] [--sl N] [--ipoib] [--no-ipoib]",
    .summary = "make a partition, or change its values",
    .help = "It survives failovers, and no file removes it. It has IPoIB unless --no-ipoib. The\n"
            "MTU and the rate are those of its groups, and the most that its paths get. Run it\n"
            "again to change a value.\n\n"
            "  smctl partition create blue 0x10\n"
            "  smctl partition create blue 0x10 --mtu 4096 --rate 100G\n",
    .run = run_create,
    CHANGE_COMMAND,
};

static const struct command delete_command = {
    .name = "partition delete",
    .usage = "NAME",
    .summary = "delete a partition that a command made",
    .help = "Its members lose the P_Key, and its groups and services end.\n\n"
            "  smctl partition delete blue\n",
    .run = run_delete,
    CHANGE_COMMAND,
};

static const struct command add_command = {
    .name = "partition add",
    .usage = "NAME PORT... [--limited] [--index0]",
    .summary = "add ports or hosts to a partition",
    .help = "PORT is a port GUID, which need not be on the fabric yet, or a host's name. A name\n"
            "means the adapters that bear it now, and any that the node name map gives it later.\n"
            "Two --limited members cannot talk to each other. --index0 puts the P_Key where\n"
            "IPoIB's parent interface uses it. It returns once every port in reach holds it.\n\n"
            "  smctl partition add blue host7 host8\n"
            "  smctl partition add blue 0x0002c90300000041 --index0\n",
    .run = run_add,
    CHANGE_COMMAND,
};

static const struct command remove_command = {
    .name = "partition remove",
    .usage = "NAME PORT...",
    .summary = "take ports or hosts out of a partition",
    .help = "Their paths, groups and services in the partition end.\n\n"
            "  smctl partition remove blue host7\n",
    .run = run_remove,
    CHANGE_COMMAND,
};

const struct control_feature tenants_control = {
    .commands = LIST_OF(command, &create_command, &delete_command, &add_command, &remove_command,
                        &partition_change_command, &partition_read_command),
};
