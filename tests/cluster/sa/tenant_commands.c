#include "tests/cluster/sa/tenant_commands.h"

struct errand errand;

json_t *errand_result(void)
{
    if (!errand_finish(&errand))
        testbed_fail(bed, errand.failure.text);
    return errand.result;
}

void errand_refusal(const char *why)
{
    if (errand_finish(&errand) || !strstr(errand.failure.text, why))
        fail_msg("\"%s\" was expected, and not \"%s\"", why, errand.failure.text);
}

void tenants_start(struct model *model, const char *settings, const char *qos)
{
    sa_cluster_start(model, (struct sa_cluster_policy){settings, CLOSED, qos});
    succeed("partition create", "{'name': 'blue', 'pkey': '0x10'}");
}

int tenants_stop(void **state)
{
    int status = sa_cluster_stop(state);

    errand_clear(&errand);
    return status;
}

uint64_t guid_of(size_t host)
{
    return host_port(bed->model, host)->guid;
}

json_t *add_to_blue(size_t host, const char *flags)
{
    return succeed("partition add", "{'name': 'blue', 'port': [" GUID "] %s}", guid_of(host),
                   flags);
}

json_t *remove_from_blue(size_t host)
{
    return succeed("partition remove", "{'name': 'blue', 'port': [" GUID "]}", guid_of(host));
}

uint16_t entry_at(const struct model_port *port, uint16_t pkey)
{
    uint64_t size =
        port->guid ? port->node->partition_cap : ib_get(port->node->switch_info, SI_PARTITION_CAP);

    for (unsigned i = 0; i < size; i++)
        if ((model_pkey(port, i) & PKEY_BASE) == pkey)
            return model_pkey(port, i);
    return 0;
}

uint16_t entry_of(size_t host, uint16_t pkey)
{
    const struct model_port *port = host_port(bed->model, host);

    assert_int_equal(entry_at(port, pkey), entry_at(port->peer, pkey));
    return entry_at(port, pkey);
}

bool result_says(const char *member, const char *text)
{
    char *dump = json_dumps(json_object_get(errand.result, member), JSON_ENCODE_ANY);
    bool says = dump && strstr(dump, text);

    free(dump);
    return says;
}
