/* Plans of the cabling, in both formats, and their comparison with a small fabric. */
#include "smd/features/cabling/check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char fabric[] =
    "[{'name': 'MF0;leaf1:MQM8700/U1', 'guid': '0x0002c90300000001', 'type': 'switch', 'ports': ["
    "  {'port': 1, 'peer_guid': '0x0002c90300000003', 'peer_port': 1, 'link': '1x HDR'},"
    "  {'port': 2, 'peer_guid': '0x0002c90300000004', 'peer_port': 1, 'link': '4x HDR'},"
    "  {'port': 5, 'peer_guid': '0x0002c90300000002', 'peer_port': 1, 'link': '4x HDR'}]},"
    " {'name': 'spine1', 'guid': '0x0002c90300000002', 'type': 'switch', 'ports': ["
    "  {'port': 1, 'peer_guid': '0x0002c90300000001', 'peer_port': 5, 'link': '4x HDR'}]},"
    " {'name': 'gpu mlx5_0', 'guid': '0x0002c90300000003', 'type': 'adapter', 'host': true,"
    "  'ports': [{'port': 1, 'peer_guid': '0x0002c90300000001', 'peer_port': 1}]},"
    " {'name': 'gpu mlx5_1', 'guid': '0x0002c90300000004', 'type': 'adapter', 'host': true,"
    "  'ports': [{'port': 1, 'peer_guid': '0x0002c90300000001', 'peer_port': 2}]}]";

static json_t *load_nodes(void)
{
    char *text = xstrdup(fabric);

    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';

    json_t *nodes = json_loads(text, 0, NULL);
    assert(nodes);
    free(text);
    return nodes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static json_t *nodes;
    char *text = memcpy(xcalloc(size + 1, 1), data, size);
    struct cable_plan plan = {.path = "input"};
    struct error error = {""};

    nodes = nodes ? nodes : load_nodes();

    json_t *result =
        cable_plan_read(&plan, text, &error) ? cable_plan_check(&plan, nodes, &error) : NULL;
    assert(result || strncmp(error.text, "input:", strlen("input:")) == 0);
    json_decref(result);
    cable_plan_free(&plan);
    free(text);
    return 0;
}
