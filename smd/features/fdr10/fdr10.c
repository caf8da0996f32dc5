/* FDR10, which PortInfo shows as QDR. Only a vendor's attribute tells of it, and sets it. */
#include "smd/features/fdr10/settings.h"
#include "smd/program/internal.h"

#define VENDOR_BULL 0x119f

/* Other devices may misread the attribute. The ranges are those that OpenSM asks. */
static bool knows_attribute(const struct node *node)
{
    static const struct {
        uint32_t vendor; /* 0: any, because Mellanox chips are sold under many names */
        uint16_t first, last;
    } devices[] = {
        {0, 0x1003, 0x101b}, {0, 0xa2d2, 0xa2d2},           {0, 0xc738, 0xc73b},
        {0, 0xc839, 0xc839}, {0, 0xcb20, 0xcb20},           {0, 0xcf08, 0xcf09},
        {0, 0xd2f0, 0xd2f0}, {VENDOR_BULL, 0x1b02, 0x1bf0},
    };
    uint64_t vendor = ib_get(node->info, NI_VENDOR_ID), device = ib_get(node->info, NI_DEVICE_ID);

    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if ((!devices[i].vendor || devices[i].vendor == vendor) && device >= devices[i].first &&
            device <= devices[i].last)
            return true;
    return false;
}

static void take(struct port *port, uint8_t fdr10)
{
    device_of(port)->dirty |= fdr10 != port->fdr10;
    topology_set_fdr10(device_of(port)->sweep->view, port, fdr10);
}

static void on_answer(struct notes *notes, const struct mad_result *result)
{
    if (result->outcome == MAD_ANSWERED) {
        take(notes->port, (ib_get(result->data, VPI_FDR10_SUPPORTED) ? FDR10_SUPPORTED : 0) |
                              (ib_get(result->data, VPI_FDR10_ENABLED) ? FDR10_ENABLED : 0) |
                              (ib_get(result->data, VPI_FDR10_ACTIVE) ? FDR10_ACTIVE : 0));
    } else if (result->outcome == MAD_REFUSED && result->request->method == METHOD_GET) {
        take(notes->port, 0);
    } else if (result->outcome == MAD_REFUSED) {
        log_limited(&notes->device->sweep->trouble_log, result->now, LEVEL_WARNING,
                    "%s refuses a change of FDR10",
                    link_name(policy_of(notes->device), notes->port).text);
    }
}

/* At any other speed FDR10 is either outrun or out of reach, and is not worth a request. */
void fdr10_read(struct notes *notes)
{
    struct port *port = notes->port;
    struct speed_source source = port_speed_source(port);

    source.fdr10 = 0;
    if (port->number == 0 || port_state(port) <= PORT_DOWN ||
        link_mode_active(&source).speed != SPEED_QDR ||
        fdr10_settings(policy_of(notes->device))->fdr10 == 0 || !knows_attribute(port->node)) {
        take(port, 0);
        notes->fdr10_asked = false;
    } else if (!notes->fdr10_asked) {
        notes->fdr10_asked = true;
        notes->fdr10_told = 0;
        ask_get(notes, ATTR_VENDOR_PORT_INFO, port->number, on_answer);
    }
}

bool fdr10_differs(const struct port *port)
{
    uint8_t policy = fdr10_settings(policy_of(device_of(port)))->fdr10;

    return policy != 0 && policy != notes_of(port)->fdr10_told && port->fdr10 & FDR10_SUPPORTED &&
           port_is_ready(port) &&
           (policy == POLICY_FDR10_ENABLE) != ((port->fdr10 & FDR10_ENABLED) != 0);
}

/* The attribute also holds SHARP's enable bit and masks of SLs, which go back as they were read. */
static void on_read_to_write(struct notes *notes, const struct mad_result *result)
{
    uint8_t data[SMP_DATA_SIZE];

    if (result->outcome != MAD_ANSWERED)
        return;
    memcpy(data, result->data, sizeof(data));
    ib_set(data, VPI_STATE_CHANGE_ENABLE, 1);
    ib_set(data, VPI_FDR10_ENABLED, notes->fdr10_told == POLICY_FDR10_ENABLE);
    ask_set(notes, ATTR_VENDOR_PORT_INFO, notes->port->number, data, on_answer);
}

/* Once: the link works either way. */
void fdr10_write(struct notes *notes)
{
    if (!fdr10_differs(notes->port))
        return;
    notes->fdr10_told = fdr10_settings(policy_of(notes->device))->fdr10;
    ask_get(notes, ATTR_VENDOR_PORT_INFO, notes->port->number, on_read_to_write);
}
