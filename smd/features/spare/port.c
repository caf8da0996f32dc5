#include "smd/features/spare/port.h"

#include "replica/times.h"
#include "smd/core/policy.h"
#include "smd/mad/requests.h"
#include "smd/manager/state.h"

static const struct alarm_kind spare_port_alarm = {.name = "spare-port"};

/*
 * A look reads the NodeInfo at the other end of the spare's cable. It asks nothing of the spare's
 * own adapter: the kernel would wait for that in the call that sends, however long it hangs.
 */
struct look {
    bool running;
    usec_t began_at;
    enum spare_state found; /* SPARE_READY if any node answered */
    uint64_t neighbour;
    usec_t asked_at; /* the neighbour */
};

struct spare {
    struct local_port port;
    struct mad_sender sender;
    struct requests *requests;
    unsigned generation; /* of `requests`, whose TIDs must differ from those still awaited */
    usec_t timeout;
    bool has_link;
    struct look look;

    /* The neighbour, and how many nodes the subnet had when that was last among them; or 0. */
    uint64_t home_switch;
    size_t home_size;
    usec_t cut_off_since;

    enum spare_state state;
    bool was_wanted;
    usec_t troubled_since;
    enum spare_state alarmed; /* the state that the alarm, or its absence, tells of */
};

static struct spare *spare_of(const struct manager *manager)
{
    return manager->state[FEATURE_SPARE];
}

static void drop_requests(struct manager *manager)
{
    struct spare *spare = spare_of(manager);

    if (!spare->requests)
        return;
    requests_cancel(spare->requests, spare);
    requests_free(spare->requests);
    spare->requests = NULL;
    spare->look.running = false;
}

void spare_set_port(struct manager *manager, struct local_port port,
                    const struct mad_sender *sender)
{
    struct spare *spare = spare_of(manager);

    drop_requests(manager);
    spare->port = port;
    spare->sender = sender ? *sender : (struct mad_sender){0};
    spare->state = sender ? SPARE_UNEXAMINED : SPARE_ABSENT;
    spare->look = (struct look){.began_at = LONG_AGO, .found = spare->state};
    spare->home_size = 0;
    spare->troubled_since = spare->cut_off_since = NEVER;
}

void spare_on_mad(struct manager *manager, usec_t now, const struct mad_in *mad)
{
    struct spare *spare = spare_of(manager);

    if (spare->requests && mad->size >= MAD_HEADER_SIZE && mad_ends_request(mad))
        requests_receive(spare->requests, now, mad);
}

void spare_set_link(struct manager *manager, bool has_link)
{
    spare_of(manager)->has_link = has_link;
}

static void on_neighbour(void *context, const struct mad_result *result)
{
    struct look *look = context;

    look->running = false;
    look->found = result->outcome == MAD_ANSWERED ? SPARE_READY : SPARE_SILENT;
    look->neighbour = result->outcome == MAD_ANSWERED ? ib_get(result->data, NI_GUID) : 0;
    look->asked_at = result->sent_at;
}

static void begin_look(struct spare *spare, usec_t now)
{
    struct mad_request request = {
        .smp = {.method = METHOD_GET, .attribute = ATTR_NODE_INFO},
        .fallback = M_KEY_UNTIL_ANSWERED,
        .timeout = failover_time(spare->timeout, TIME_POLL),
        .retries = 2,
        .owner = spare,
        .callback = on_neighbour,
        .context = &spare->look,
    };
    uint64_t keys[M_KEYS_MAX];

    fabric_m_keys(spare->requests->fabric, keys);
    request.smp.m_key = keys[0];
    dr_path_append(&request.smp.path, spare->port.number);
    spare->look.running = true;
    spare->look.began_at = now;
    requests_send(spare->requests, now, &request);
}

/*
 * A master whose port fails first hands over, which needs no discovery, or else steps down. One
 * that is cut off moves only if no other member could lead the rest. The move ends its tenure.
 */
static bool is_needed(const struct manager *manager)
{
    const struct spare *spare = spare_of(manager);
    bool strands_the_rest =
        spare->cut_off_since <
            manager->now - failover_time(spare->timeout, TIME_MASTER_PORT_MUTE) &&
        elect_takes_writes(manager->elect) && !elect_has_successor(manager->elect);

    return (elect_has_lost_port(manager->elect) || strands_the_rest) && !manager->facts.stopping;
}

/* Returns when it next needs a call. */
static usec_t keep_looking(struct manager *manager, struct spare *spare)
{
    enum failover_time pause = is_needed(manager)               ? TIME_POLL
                               : spare->alarmed == SPARE_SILENT ? TIME_SPARE_SILENT
                                                                : TIME_SPARE_LOOK;
    usec_t due = next_multiple(spare->look.began_at, failover_time(spare->timeout, pause));

    if (!spare->requests)
        spare->requests = requests_new(manager->fabric, spare->sender, ++spare->generation);
    if (!spare->look.running && manager->now >= due)
        begin_look(spare, manager->now);

    usec_t next = requests_step(spare->requests, manager->now);
    return spare->look.running ? next : MIN(next, MAX(due, manager->now));
}

/* A host may be on two subnets, so only a switch tells which this is. */
static bool leads_to(const struct topology *subnet, const struct spare *spare)
{
    const struct node *neighbour = topology_node(subnet, spare->look.neighbour);

    return neighbour && neighbour->type == NODE_SWITCH;
}

/*
 * A master whose leaf loses its uplinks drops the rest from the records. If the spare's switch goes
 * with most of the subnet, and goes on answering, then it is the port in use that is cut off.
 */
static void notice_cut(const struct manager *manager, struct spare *spare)
{
    const struct topology *subnet = manager->fabric->topology;
    bool is_here = leads_to(subnet, spare), at_rest = !manager->facts.busy;
    size_t size;

    topology_nodes(subnet, &size);
    if (spare->look.neighbour != spare->home_switch || (at_rest && 2 * size >= spare->home_size))
        spare->home_size = 0;
    if (at_rest && is_here)
        spare->home_size = size;
    spare->home_switch = spare->look.neighbour;
    spare->cut_off_since =
        !is_here && 2 * size < spare->home_size ? MIN(spare->cut_off_since, manager->now) : NEVER;
}

static enum spare_state judge(const struct topology *subnet, const struct spare *spare)
{
    const struct look *look = &spare->look;
    size_t known;

    if (look->found == SPARE_SILENT && !spare->has_link)
        return SPARE_DOWN;
    if (look->found != SPARE_READY || leads_to(subnet, spare) || spare->cut_off_since != NEVER)
        return look->found;
    topology_nodes(subnet, &known);
    return known ? SPARE_ELSEWHERE : SPARE_UNEXAMINED;
}

bool spare_is_wanted(const struct manager *manager, usec_t now)
{
    const struct spare *spare = spare_of(manager);

    return spare->state == SPARE_READY && is_needed(manager) &&
           now - spare->look.asked_at < failover_time(spare->timeout, TIME_CABLE_PROVEN);
}

static void review_alarm(struct manager *manager, struct spare *spare)
{
    static const char *const troubles[] = {
        [SPARE_ABSENT] = "cannot be opened: is its adapter there?",
        [SPARE_DOWN] = "has no link",
        [SPARE_SILENT] = "gets no answer: its switch hangs, or has another subnet's M_Key",
        [SPARE_ELSEWHERE] = "is on another subnet: its cable leads to no switch of this one",
    };
    const char *trouble = troubles[spare->state];
    usec_t patience = failover_time(spare->timeout, TIME_ALARM_PORT_MUTE);

    spare->troubled_since = trouble ? MIN(spare->troubled_since, manager->now) : NEVER;
    if (spare->state == spare->alarmed ||
        (trouble && manager->now - spare->troubled_since < patience))
        return;
    spare->alarmed = spare->state;
    if (trouble)
        alarm_raise(&manager->fabric->alarms, &spare_port_alarm, 0,
                    "the spare port " GUID_FORMAT " %s", spare->port.guid, trouble);
    else
        alarm_clear(&manager->fabric->alarms, &spare_port_alarm, 0);
}

static usec_t step(struct manager *manager)
{
    struct spare *spare = spare_of(manager);

    if (!spare->port.guid)
        return NEVER;
    spare->timeout = timeout_of(manager);

    usec_t due = spare->sender.send ? keep_looking(manager, spare) : NEVER;
    if (!manager_is_installing(manager)) {
        notice_cut(manager, spare);
        spare->state = judge(manager->fabric->topology, spare);
    } else if (spare->state == SPARE_READY) {
        spare->state = SPARE_UNEXAMINED;
    }
    review_alarm(manager, spare);

    bool was_wanted = spare->was_wanted;
    spare->was_wanted = spare_is_wanted(manager, manager->now);
    return spare->was_wanted && !was_wanted ? manager->now : due;
}

static void add_facts(const struct manager *manager, struct elect_facts *facts)
{
    facts->spare = (struct spare_port){spare_of(manager)->port.guid, spare_of(manager)->state};
}

const struct manager_feature spare_manager = {
    .state_size = sizeof(struct spare),
    .reset = drop_requests,
    .add_facts = add_facts,
    .step = step,
};
