#include "smd/features/cabling/roster.h"

#include <ctype.h>

#include "smd/config/name_map.h"
#include "smd/control/render.h"

/* Letter case and runs of spaces make no difference. */
static struct phrase key_of(const char *name)
{
    struct phrase key = {""};
    size_t length = 0;

    for (; *name && length + 1 < sizeof(key.text); name++)
        if (*name != ' ' || (length && name[1] && name[1] != ' '))
            key.text[length++] = (char)tolower((unsigned char)*name);
    return key;
}

static void file_under(json_t *index, struct phrase name, json_t *node)
{
    struct phrase key = key_of(name.text);
    json_t *list = json_object_get(index, key.text);

    if (!list)
        put(index, key.text, list = json_array());
    if (json_array_get(list, json_array_size(list) - 1) != node)
        json_array_append(list, node);
}

/* The forms are those of is_named, and a host's name without its domain but with its adapter. */
static void index_names(struct roster *roster, json_t *node)
{
    const char *name = text_of(node, "name"), *managed = strchr(name, ';');
    int host = (int)strcspn(name, " "), bare = (int)strcspn(name, " .");

    file_under(roster->by_name, phrase_of("%s", name), node);
    file_under(roster->by_host_name, phrase_of("%.*s", host, name), node);
    file_under(roster->by_host_name, phrase_of("%.*s", bare, name), node);
    file_under(roster->by_host_name, phrase_of("%.*s%s", bare, name, name + host), node);
    if (managed)
        file_under(roster->by_host_name,
                   phrase_of("%.*s", (int)strcspn(managed + 1, ":"), managed + 1), node);
}

const json_t *roster_present(const struct roster *roster, uint64_t guid)
{
    const json_t *node = guid_table_find(&roster->nodes, guid);

    return json_object_get(node, "type") ? node : NULL;
}

json_t *roster_add_absent(struct roster *roster, uint64_t guid, const struct planned_node *node)
{
    json_t *json = guid_table_find(&roster->nodes, guid);

    if (!json) {
        json = json_pack("{so so}", "name", json_text(node->name), "guid",
                         node->guid ? json_hex(node->guid) : json_null());
        json_array_append_new(roster->absent, json);
        guid_table_add(&roster->nodes, guid, json);
    }
    return json;
}

void roster_assign(struct roster *roster, size_t index, const json_t *node)
{
    roster->guids[index] = hex_of(node, "guid");
    if (!guid_table_find(&roster->planned, roster->guids[index]))
        guid_table_add(&roster->planned, roster->guids[index], (void *)node);
}

/* A node whose GUID is gone may have been replaced by one of the same name, if that tells much. */
static void find_by_name(struct roster *roster, size_t index, const struct planned_node *node)
{
    struct phrase key = key_of(node->name);
    const json_t *fitting = json_object_get(roster->by_name, key.text);

    if (!fitting)
        fitting = json_object_get(roster->by_host_name, key.text);

    const json_t *only = json_array_size(fitting) == 1 ? json_array_get(fitting, 0) : NULL;
    if (only && (!node->guid || (!is_factory_name(node->name) &&
                                 !guid_table_find(&roster->planned, hex_of(only, "guid"))))) {
        roster_assign(roster, index, only);
    } else if (fitting && !node->guid) {
        roster->namesakes[index] = fitting;
    } else {
        roster->guids[index] = node->guid ? node->guid : UINT64_MAX - index;
        roster_add_absent(roster, roster->guids[index], node);
    }
}

void roster_make(struct roster *roster, const struct cable_plan *plan, const json_t *nodes)
{
    *roster = (struct roster){
        .absent = json_array(),
        .by_name = json_object(),
        .by_host_name = json_object(),
        .guids = xcalloc(plan->node_count, sizeof(*roster->guids)),
        .namesakes = xcalloc(plan->node_count, sizeof(json_t *)),
    };
    FOR_EACH_ITEM (node, nodes) {
        guid_table_add(&roster->nodes, hex_of(node, "guid"), node);
        index_names(roster, node);
    }
    for (size_t i = 0; i < plan->node_count; i++)
        if (roster_present(roster, plan->nodes[i].guid))
            roster_assign(roster, i, roster_present(roster, plan->nodes[i].guid));
    for (size_t i = 0; i < plan->node_count; i++)
        if (!roster->guids[i])
            find_by_name(roster, i, &plan->nodes[i]);
}

void roster_free(struct roster *roster)
{
    guid_table_clear(&roster->nodes);
    guid_table_clear(&roster->planned);
    json_decref(roster->absent);
    json_decref(roster->by_name);
    json_decref(roster->by_host_name);
    free(roster->guids);
    free(roster->namesakes);
}
