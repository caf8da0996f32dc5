/*
 * Slurm's topology.conf. Its switches list either hosts or switches, never both, and a job can span
 * only hosts that are under one switch.
 */
#include <ctype.h>
#include <fnmatch.h>

#include "smd/config/name_map.h"
#include "smd/features/inspect/topology_formats.h"

#define NAME_LENGTH_MAX 48

/* The switches that we make up end in these. Real ones cannot, since their '.' becomes '_'. */
#define HOSTS_SUFFIX ".hosts"
#define ROOT_NAME "fabric.root"

struct branch {
    struct phrase name;
    bool has_hosts, has_parent;
    bool listed; /* some host is under it */
};

struct tree {
    FILE *out;
    const struct subnet *subnet;
    struct branch *branches; /* by a switch's index */
};

/* A managed switch describes itself as "MF0;NAME:MODEL/U1". */
static struct phrase plain_name(const struct device *device)
{
    bool managed = strncmp(device->name, "MF0;", strlen("MF0;")) == 0;
    const char *text = device->name + (managed ? strlen("MF0;") : 0);
    size_t length = MIN(strcspn(text, managed ? ":" : ""), NAME_LENGTH_MAX);
    struct phrase name = {""};

    for (size_t i = 0; i < length; i++)
        name.text[i] = isalnum((unsigned char)text[i]) || text[i] == '-' ? text[i] : '_';
    return name;
}

/* Unmanaged switches all have their factory's description, so the GUID tells those apart. */
static void name_switches(struct tree *tree)
{
    const struct subnet *subnet = tree->subnet;
    json_t *uses = json_object();

    for (size_t i = 0; i < subnet->switch_count; i++) {
        const char *name = (tree->branches[i].name = plain_name(subnet->switches[i])).text;

        json_object_set_new(uses, name, json_integer(number_of(uses, name) + 1));
    }
    for (size_t i = 0; i < subnet->switch_count; i++)
        if (number_of(uses, tree->branches[i].name.text) > 1 || !tree->branches[i].name.text[0])
            tree->branches[i].name = phrase_of("switch.%016" PRIx64, subnet->switches[i]->guid);
    json_decref(uses);
}

/* Until its host has a name, an adapter tells its maker, its device's name, or nothing of use. */
static bool is_unnamed(const char *description)
{
    static const char *const forms[] = {
        "0x*",           "localhost",          "localhost.*",         "HCA-[0-9]",
        "mlx[45]_[0-9]", "mlx[45]_[0-9][0-9]", "* Infini[Bb]and HCA*"};

    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (fnmatch(forms[i], description, 0) == 0)
            return true;
    return is_factory_name(description);
}

/* Hosts describe themselves as "HOSTNAME DEVICE". */
static bool find_hostname(const struct device *device, struct phrase *name)
{
    size_t length = 0;

    while (isalnum((unsigned char)device->name[length]) ||
           (length && device->name[length] && strchr("-_.", device->name[length])))
        length++;
    *name = phrase_of("%.*s", (int)length, device->name);
    return device->is_host && !device->is_router && length &&
           (!device->name[length] || device->name[length] == ' ') && !is_unnamed(device->name);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const struct phrase *)a)->text, ((const struct phrase *)b)->text);
}

static void write_switch(FILE *out, const char *name, const char *suffix, const char *kind,
                         struct phrase *names, size_t count)
{
    qsort(names, count, sizeof(*names), compare_names);
    fprintf(out, "SwitchName=%s%s %s=%s", name, suffix, kind, names[0].text);
    for (size_t i = 1; i < count; i++)
        if (strcmp(names[i - 1].text, names[i].text) != 0)
            fprintf(out, ",%s", names[i].text);
    fputc('\n', out);
}

static const struct device *child_at(const struct tree *tree, const struct device_port *port)
{
    const struct device *peer = neighbour_switch(port);

    return peer && tree->branches[peer->index].listed && peer->tier + 1 == port->device->tier
               ? peer
               : NULL;
}

/* The tiers below have been written. */
static void write_branch(struct tree *tree, const struct device *device)
{
    struct phrase *hosts = xcalloc(device->port_count, sizeof(*hosts));
    struct phrase *children = xcalloc(device->port_count, sizeof(*children));
    const char *name = tree->branches[device->index].name.text;
    size_t host_count = 0, child_count = 0;

    FOR_EACH_LINK (port, device) {
        const struct device *child = child_at(tree, port);

        host_count += find_hostname(port->peer->device, &hosts[host_count]);
        if (child) {
            children[child_count++] = tree->branches[child->index].name;
            tree->branches[child->index].has_parent = true;
        }
    }
    if (host_count)
        write_switch(tree->out, name, child_count ? HOSTS_SUFFIX : "", "Nodes", hosts, host_count);
    if (host_count && child_count)
        children[child_count++] = phrase_of("%s" HOSTS_SUFFIX, name);
    if (child_count)
        write_switch(tree->out, name, "", "Switches", children, child_count);
    tree->branches[device->index].has_hosts = host_count;
    tree->branches[device->index].listed = host_count || child_count;
    free(hosts);
    free(children);
}

static bool spans_all_hosts(const struct tree *tree, const struct device *top)
{
    size_t count = tree->subnet->switch_count;
    bool *below = xcalloc(count, sizeof(*below)), all = true;

    below[top->index] = true;
    for (size_t i = count; all && i-- > 0;) {
        const struct device *device = tree->subnet->order[i];

        if (!below[device->index]) {
            all = !tree->branches[device->index].has_hosts;
            continue;
        }
        FOR_EACH_LINK (port, device)
            if (child_at(tree, port))
                below[port->peer->device->index] = true;
    }
    free(below);
    return all;
}

/* A fabric that is no tree, such as a ring, has no switch that all hosts are under. */
static void write_root(const struct tree *tree)
{
    struct phrase *tops = xcalloc(tree->subnet->switch_count, sizeof(*tops));
    size_t count = 0;
    bool needed = true;

    for (size_t i = 0; needed && i < tree->subnet->switch_count; i++) {
        if (tree->branches[i].listed && !tree->branches[i].has_parent) {
            tops[count++] = tree->branches[i].name;
            needed = !spans_all_hosts(tree, tree->subnet->switches[i]);
        }
    }
    if (needed && count)
        write_switch(tree->out, ROOT_NAME, "", "Switches", tops, count);
    free(tops);
}

void write_slurm(FILE *out, const struct subnet *subnet)
{
    size_t count = subnet->switch_count;
    struct tree tree = {
        .out = out,
        .subnet = subnet,
        .branches = xcalloc(count, sizeof(*tree.branches)),
    };
    struct phrase name;

    fputs("# For TopologyPlugin=topology/tree; generated by smctl topology\n", out);
    FOR_EACH_DEVICE (device, subnet)
        if (device->is_host && !device->is_router && !find_hostname(device, &name))
            fprintf(out, "# Left out, having no host name: 0x%016" PRIx64 " \"%s\"\n", device->guid,
                    device_name_without(device, "\\").text);
    name_switches(&tree);
    for (size_t i = 0; i < count; i++)
        write_branch(&tree, tree.subnet->order[i]);
    write_root(&tree);
    free(tree.branches);
}
