#include "smd/features/services/commands.h"

#include "smd/control/list.h"
#include "smd/control/metrics.h"
#include "smd/features/services/services.h"

static json_t *json_service_name(const struct service *service)
{
    char name[IB_FIELD_WIDTH(SR_NAME) / 8 + 1] = "";

    memcpy(name, service->record + IB_FIELD_BYTE(SR_NAME), sizeof(name) - 1);
    return json_text(name);
}

static usec_t lease_left(const struct service *service, usec_t now)
{
    if (service->counting && service->remaining != NEVER)
        return MAX(service->expires - now, 0);
    return service->remaining;
}

static void service_columns(struct row *row, const void *item)
{
    const struct service *service = item;

    COLUMN(row, "name", "NAME", json_service_name(service));
    COLUMN(row, "id", "ID", json_hex(ib_get(service->record, SR_ID)));
    COLUMN(row, "gid", "GID", json_gid(service->record + IB_FIELD_BYTE(SR_GID)));
    COLUMN(row, "pkey", "P_KEY", json_hex16((uint16_t)ib_get(service->record, SR_PKEY)));
    COLUMN(row, "owner", "OWNER", json_name_at(row->fabric, service->owner));
    COLUMN(row, "lease_ms", "LEASE", json_duration(lease_left(service, row->call->now)));
}

static const void *next_service(struct call *call)
{
    return walk_next_item(call, services_all(call->fabric), SERVICE_KEY_SIZE);
}

static const struct command services_command = {
    .name = "services",
    .topic = TOPIC_LISTS,
    .usage = "[FILTER]",
    .summary = "list the services that hosts have registered",
    .help = FILTER_HELP "  smctl services pkey=0xffff\n",
    .list = &(const struct list){"services", service_columns, next_service, NULL},
    .changes_nothing = true,
};

static void write_metrics(struct metrics *page)
{
    metric_gauge(page, "services", "Registered services.",
                 (double)services_all(page->fabric)->count);
}

const struct control_feature services_control = {
    .commands = LIST_OF(command, &services_command),
    .metrics = write_metrics,
};
