#include "smd/features/paths/sa_records.h"

#include "smd/features/multicast/groups.h"
#include "smd/features/paths/parameters.h"
#include "smd/features/paths/settings.h"
#include "smd/sa/query.h"
#include "smd/sa/quotas.h"

#define PATH_COUNT_MAX 127
#define SERVICE_ID_BITS (SA_BIT(PR_HAS_SERVICE_ID) | SA_BIT(PR_HAS_SERVICE_ID + 1))
#define END_BITS                                                                                   \
    (SA_BIT(PR_HAS_SGID) | SA_BIT(PR_HAS_SLID) | SA_BIT(PR_HAS_DGID) | SA_BIT(PR_HAS_DLID))
#define HOP_LIMIT_MAX 255
/* Paths whose LIDs have different offsets share links with others, and so are less preferred. */
#define PREFERENCE_OVERLAPPING 2

/* A GID, and the LIDs by which it is to be reached. */
struct end {
    const struct endport *at;
    uint64_t prefix;
    uint16_t first_lid, lid_count;
};

/* The components that name one end. */
struct side {
    ib_field gid, lid;
    unsigned has_gid, has_lid;
};

static const struct side source_side = {PR_SGID, PR_SLID, PR_HAS_SGID, PR_HAS_SLID};
static const struct side destination_side = {PR_DGID, PR_DLID, PR_HAS_DGID, PR_HAS_DLID};

/* Where a paused query goes on. */
struct path_cursor {
    unsigned sides_listed;
    size_t pair;
    unsigned lid_pair;
    size_t found_before; /* that pair; in a MultiPathRecord, that pair of LIDs */
    size_t count, capacity, source_count;
    uint64_t guids[]; /* of the sources and then the destinations */
};

static struct path_cursor *cursor_of(struct query *query)
{
    if (!query->progress)
        query->progress = xcalloc(1, sizeof(struct path_cursor));
    return query->progress;
}

static bool is_visible(const struct query *query, const struct endport *at)
{
    const struct endport *requester = query->requester;

    return at && at->lid &&
           (at->principal == requester->principal || pkeys_common(requester->usable, at->usable));
}

/* `at` is NULL unless the requester may see it, and it has the LID that the request may name. */
static struct end end_of(const struct query *query, const struct side *side, uint64_t prefix,
                         uint64_t guid)
{
    const struct endport *requester = query->requester;
    const struct endport *at =
        guid == requester->guid ? requester : directory_by_guid(query->directory, guid);
    if (!is_visible(query, at))
        return (struct end){0};

    struct end end = {at, prefix, at->lid, at->lid_count};
    if (query_names(query, side->has_lid)) {
        end.first_lid = (uint16_t)ib_get(query->wanted, side->lid);
        end.lid_count = 1;
    }
    return endport_has_lid(at, end.first_lid) ? end : (struct end){0};
}

static struct end end_at_gid(const struct query *query, const struct side *side, const uint8_t *gid)
{
    if (!gid_is_local(query->fabric, gid))
        return (struct end){0};
    return end_of(query, side, ib_get(gid, GID_PREFIX), ib_get(gid, GID_GUID));
}

/* Components that the path does not depend on, and that the client will use with it. */
static void echo_labels(const struct query *query, uint8_t *record)
{
    if (query_names(query, PR_HAS_SERVICE_ID))
        ib_set(record, PR_SERVICE_ID, ib_get(query->wanted, PR_SERVICE_ID));
    if (query_names(query, PR_HAS_FLOW_LABEL))
        ib_set(record, PR_FLOW_LABEL, ib_get(query->wanted, PR_FLOW_LABEL));
    if (query_names(query, PR_HAS_TCLASS))
        ib_set(record, PR_TCLASS, ib_get(query->wanted, PR_TCLASS));
    if (query_names(query, PR_HAS_QOS_CLASS))
        ib_set(record, PR_QOS_CLASS, ib_get(query->wanted, PR_QOS_CLASS));
}

/* Adds the path between the nth pair of LIDs, if there is one. Equal offsets come first. */
static void add_path(struct query *query, const struct end *source, const struct end *destination,
                     unsigned n)
{
    unsigned row = n % source->lid_count;
    unsigned column = (row + n / source->lid_count) % destination->lid_count;
    struct path_request request = {
        .fabric = query->fabric,
        .wanted = query->wanted,
        .mask = query->mask,
        .way = {.source = source->at,
                .destination = destination->at,
                .slid = (uint16_t)(source->first_lid + row),
                .dlid = (uint16_t)(destination->first_lid + column)},
    };
    struct path_parameters parameters;

    if (!tracer_follow(query->sm->state[FEATURE_PATHS], query->fabric, &request.way, NULL) ||
        path_parameters_choose(&request, &parameters))
        return;

    uint8_t *record = query_append(query);
    bool raw = query_names(query, PR_HAS_RAW) && ib_get(query->wanted, PR_RAW);
    echo_labels(query, record);
    gid_make(SA_AT(record, PR_DGID), destination->prefix, destination->at->guid);
    gid_make(SA_AT(record, PR_SGID), source->prefix, source->at->guid);
    ib_set(record, PR_DLID, request.way.dlid);
    ib_set(record, PR_SLID, request.way.slid);
    ib_set(record, PR_RAW, raw);
    ib_set(record, PR_HOP_LIMIT, MAX(source->at->hop_limit, destination->at->hop_limit));
    ib_set(record, PR_REVERSIBLE, parameters.reversible);
    ib_set(record, PR_PKEY, raw ? 0 : parameters.pkey);
    ib_set(record, PR_SL, parameters.sl);
    constraint_set_exactly(record, PR_MTU, parameters.mtu);
    constraint_set_exactly(record, PR_RATE, parameters.rate);
    constraint_set_exactly(record, PR_LIFETIME, parameters.lifetime);
    ib_set(record, PR_PREFERENCE, row == column ? 0 : PREFERENCE_OVERLAPPING);
}

static unsigned lid_pairs(const struct end *source, const struct end *destination)
{
    return (unsigned)source->lid_count * destination->lid_count;
}

/* Returns false if it has paused, which takes several LIDs at an end. */
static bool add_paths(struct query *query, struct path_cursor *cursor, struct end source,
                      struct end destination)
{
    unsigned first = cursor->lid_pair;
    size_t most = SIZE_MAX;

    if (query->method == METHOD_GET)
        most = 1;
    else if (query_names(query, PR_HAS_PATH_COUNT))
        most = (size_t)ib_get(query->wanted, PR_PATH_COUNT);
    while (query->record_count - cursor->found_before < most &&
           cursor->lid_pair < lid_pairs(&source, &destination)) {
        if (cursor->lid_pair > first && !slice_has_time(query->slice))
            return false;
        add_path(query, &source, &destination, cursor->lid_pair++);
    }
    cursor->lid_pair = 0;
    cursor->found_before = query->record_count;
    return true;
}

static void list_guid(void *context, uint64_t guid)
{
    struct query *query = context;
    struct path_cursor *cursor = cursor_of(query);

    if (cursor->count == cursor->capacity) {
        cursor->capacity = 2 * cursor->capacity + 1;
        query->progress = cursor =
            xreallocarray(cursor, 1, sizeof(*cursor) + cursor->capacity * sizeof(guid));
    }
    cursor->guids[cursor->count++] = guid;
}

static void list_if_visible(void *context, uint64_t guid)
{
    const struct query *query = context;

    if (is_visible(query, directory_by_guid(query->directory, guid)))
        list_guid(context, guid);
}

static void list_port(struct query *query, const struct port *port)
{
    if (port && port_is_end(port))
        port_visit_guids(query->fabric, port->guid, list_if_visible, query);
}

static void list_node(struct query *query, const struct node *node)
{
    for (unsigned i = 0; i <= (node->type == NODE_SWITCH ? 0 : node->port_count); i++)
        list_port(query, &node->ports[i]);
}

static const struct port *port_at_lid(const struct query *query, const struct side *side)
{
    const struct endport *at =
        directory_by_lid(query->directory, (uint16_t)ib_get(query->wanted, side->lid));

    return at ? at->port : NULL;
}

static uint16_t list_side(struct query *query, const struct side *side)
{
    const uint8_t *gid = SA_AT(query->wanted, side->gid);

    if (query_names(query, side->has_gid)) {
        if (gid_is_local(query->fabric, gid))
            list_guid(query, ib_get(gid, GID_GUID));
        return SA_OK;
    }
    if (!query_names(query, side->has_lid))
        return query_walk_nodes(query, list_node);
    list_port(query, port_at_lid(query, side));
    return SA_OK;
}

/* Returns false if it has paused. Listing moves the cursor in memory. */
static bool list_sides(struct query *query)
{
    for (unsigned side; (side = cursor_of(query)->sides_listed) < 2;) {
        if (list_side(query, side ? &destination_side : &source_side) != SA_OK)
            return false;
        if (cursor_of(query)->sides_listed++ == 0)
            cursor_of(query)->source_count = cursor_of(query)->count;
    }
    return true;
}

static struct end listed_end(struct query *query, const struct side *side, size_t index)
{
    if (query_names(query, side->has_gid))
        return end_at_gid(query, side, SA_AT(query->wanted, side->gid));
    return end_of(query, side, query->fabric->policy->subnet_prefix,
                  cursor_of(query)->guids[index]);
}

static uint16_t scan_pairs(struct query *query)
{
    if (!list_sides(query))
        return QUERY_PAUSED;

    struct path_cursor *cursor = cursor_of(query);
    size_t sources = cursor->source_count;
    uint64_t pairs = (uint64_t)sources * (cursor->count - sources);
    uint64_t most = TABLE_BYTES_MAX / PATH_RECORD_SIZE;
    if (pairs > most && query->method != METHOD_GET)
        return query_refuse(query, SA_NO_RESOURCES, "too many paths for one table");
    for (; cursor->pair < MIN(pairs, most); cursor->pair++) {
        if (query->overflowed || (query->method == METHOD_GET && query->record_count))
            break;
        if (!slice_has_time(query->slice) ||
            !add_paths(query, cursor, listed_end(query, &source_side, cursor->pair % sources),
                       listed_end(query, &destination_side, sources + cursor->pair / sources)))
            return QUERY_PAUSED;
    }
    return SA_OK;
}

static bool source_is_member(const struct query *query, const struct group *group)
{
    if (query_names(query, PR_HAS_SGID) &&
        !group_member(group, SA_AT(SA_AT(query->wanted, PR_SGID), GID_GUID)))
        return false;
    if (!query_names(query, PR_HAS_SLID))
        return true;

    const struct port *port = port_at_lid(query, &source_side);
    const struct group_member *member = port ? groups_of_port(query->fabric, port->guid) : NULL;
    while (member && member->group != group)
        member = member->next;
    return member != NULL;
}

static uint16_t read_group_path(struct query *query)
{
    const struct group *group = groups_find(query->fabric, SA_AT(query->wanted, PR_DGID));

    query->reveals_promise = true;
    if (!group || !pkeys_find(query->requester->usable, group->settings.pkey) ||
        !source_is_member(query, group))
        return SA_OK;

    const struct group_settings *settings = &group->settings;
    bool leaves_subnet = ib_get(group->mgid, MGID_SCOPE) != SCOPE_LINK_LOCAL;
    uint8_t record[PATH_RECORD_SIZE] = {0};
    memcpy(record, query->wanted, IB_FIELD_END(PR_SLID) / 8);
    ib_set(record, PR_DLID, settings->mlid);
    ib_set(record, PR_FLOW_LABEL, settings->flow_label);
    ib_set(record, PR_HOP_LIMIT, leaves_subnet ? HOP_LIMIT_MAX : settings->hop_limit);
    ib_set(record, PR_TCLASS, settings->tclass);
    ib_set(record, PR_PATH_COUNT, 1);
    ib_set(record, PR_PKEY, settings->pkey);
    ib_set(record, PR_SL, settings->sl);
    constraint_set_exactly(record, PR_MTU, settings->mtu);
    constraint_set_exactly(record, PR_RATE, settings->rate);
    constraint_set_exactly(record, PR_LIFETIME, settings->lifetime);
    query_offer(query, record, SA_BIT(PR_HAS_QOS_CLASS));
    return SA_OK;
}

static uint16_t check_components(const struct query *query)
{
    if (!constraints_are_valid(constraint_asked(query->wanted, PR_MTU, query->mask, PR_HAS_MTU),
                               constraint_asked(query->wanted, PR_RATE, query->mask, PR_HAS_RATE)))
        return SA_INVALID;
    if (query->mask & SERVICE_ID_BITS && !query_names_all(query, SERVICE_ID_BITS))
        return SA_TOO_FEW_COMPONENTS;
    return SA_OK;
}

/* For an end that is named twice: whether both names are known, and then of the same port. */
static uint16_t check_side(const struct query *query, const struct side *side)
{
    if (!query_names_all(query, SA_BIT(side->has_gid) | SA_BIT(side->has_lid)))
        return SA_OK;

    const struct endport *by_gid =
        directory_by_gid(query->directory, SA_AT(query->wanted, side->gid));
    if (!by_gid || !port_at_lid(query, side))
        return SA_NO_RECORDS;
    return endport_has_lid(by_gid, (uint16_t)ib_get(query->wanted, side->lid)) ? SA_OK : SA_INVALID;
}

/* Nearly every query is of this kind, so its cursor goes to the heap only if it pauses. */
static uint16_t read_one_pair(struct query *query)
{
    struct path_cursor cursor = query->progress ? *cursor_of(query) : (struct path_cursor){0};

    if (add_paths(query, &cursor, listed_end(query, &source_side, 0),
                  listed_end(query, &destination_side, 0)))
        return SA_OK;
    *cursor_of(query) = cursor;
    return QUERY_PAUSED;
}

static uint16_t read_paths(struct query *query)
{
    uint16_t status = check_components(query);
    if (status != SA_OK)
        return status;
    if (query_names(query, PR_HAS_DGID) && gid_is_multicast(SA_AT(query->wanted, PR_DGID)))
        return read_group_path(query);

    status = check_side(query, &source_side);
    if (status == SA_OK)
        status = check_side(query, &destination_side);
    if (status != SA_OK)
        return status == SA_NO_RECORDS ? SA_OK : status;
    if (!(query->mask & END_BITS) &&
        !paths_settings(query->fabric->policy)->sa_pr_full_world_queries_allowed)
        return query_refuse(query, SA_DENIED,
                            "it asks for the paths between all ports, and "
                            "sa_pr_full_world_queries_allowed is FALSE");
    if (!query_names_all(query, SA_BIT(PR_HAS_SGID) | SA_BIT(PR_HAS_DGID)))
        return scan_pairs(query);
    return read_one_pair(query);
}

/* Rewrites the request as the PathRecord query that asks the same of every pair. */
static void restate_multipath(struct query *query)
{
    const uint8_t *record = query->request.data + SA_HEADER_SIZE;
    uint64_t shared = query->mask & (SA_BIT(MPR_HAS_SERVICE_ID_HIGH) - 1);

    query->mask = shared << PR_HAS_RAW | query_names(query, MPR_HAS_SERVICE_ID_HIGH) |
                  (uint64_t)query_names(query, MPR_HAS_SERVICE_ID_LOW) << 1;
    memset(query->wanted, 0, PATH_RECORD_SIZE);
    memcpy(SA_AT(query->wanted, PR_RAW), record, IB_FIELD_WIDTH(MPR_SHARED) / 8);
    ib_set(query->wanted, PR_SERVICE_ID,
           ib_get(record, MPR_SERVICE_ID_HIGH) << 56 | ib_get(record, MPR_SERVICE_ID_LOW));
}

/*
 * Every pair gives its best path before any gives its second, and consecutive pairs differ at both
 * ends, so that a short answer holds the most independent paths.
 */
static uint16_t spread_paths(struct query *query, const struct end *sources, size_t source_count,
                             const struct end *destinations, size_t destination_count)
{
    size_t most = query_names(query, PR_HAS_PATH_COUNT)
                      ? (size_t)ib_get(query->wanted, PR_PATH_COUNT)
                      : PATH_COUNT_MAX;
    struct path_cursor *cursor = cursor_of(query);

    for (;; cursor->lid_pair++) {
        for (; cursor->pair < source_count * destination_count && query->record_count < most;
             cursor->pair++) {
            size_t row = cursor->pair % source_count, column = row + cursor->pair / source_count;
            const struct end *source = &sources[row];
            const struct end *destination = &destinations[column % destination_count];

            if (!slice_has_time(query->slice))
                return QUERY_PAUSED;
            if (cursor->lid_pair < lid_pairs(source, destination))
                add_path(query, source, destination, cursor->lid_pair);
        }
        if (query->record_count == cursor->found_before)
            return SA_OK;
        cursor->found_before = query->record_count;
        cursor->pair = 0;
    }
}

static_assert(SA_HEADER_SIZE + MULTIPATH_RECORD_SIZE + 2 * MULTIPATH_GIDS_MAX * GID_SIZE <=
                  REQUEST_SIZE_MAX,
              "the longest request is kept whole");

static uint16_t read_multipaths(struct query *query)
{
    const uint8_t *record = query->request.data + SA_HEADER_SIZE;

    query->mask = ib_get(query->request.data, SA_COMPONENTS); /* restated, if it has paused */
    if (!query_names_all(query, SA_BIT(MPR_HAS_SGID_COUNT) | SA_BIT(MPR_HAS_DGID_COUNT)))
        return SA_TOO_FEW_COMPONENTS;

    size_t sources = (size_t)ib_get(record, MPR_SGID_COUNT);
    size_t destinations = (size_t)ib_get(record, MPR_DGID_COUNT);
    size_t start = SA_HEADER_SIZE + MULTIPATH_RECORD_SIZE;
    if (sources > MULTIPATH_GIDS_MAX || destinations > MULTIPATH_GIDS_MAX)
        return query_refuse(query, SA_NO_RESOURCES, "too many GIDs in a MultiPathRecord");
    if (!sources || !destinations ||
        query->request.size < start + (sources + destinations) * GID_SIZE)
        return SA_INVALID;

    restate_multipath(query);
    uint16_t status = check_components(query);
    if (status != SA_OK)
        return status;

    struct end ends[2 * MULTIPATH_GIDS_MAX] = {0};
    for (size_t i = 0; i < sources + destinations; i++) {
        const uint8_t *gid = query->request.data + start + i * GID_SIZE;

        if (!directory_by_gid(query->directory, gid))
            return SA_INVALID_GID;
        ends[i] = end_at_gid(query, &source_side, gid);
    }
    return spread_paths(query, ends, sources, ends + sources, destinations);
}

static struct sa_capabilities capabilities(const struct policy *policy UNUSED)
{
    return (struct sa_capabilities){SA_CAP_MULTIPATH, 0};
}

static const struct sa_record path_record = {
    .layout = SA_LAYOUT(SA_PATH_RECORD, PATH_RECORD_SIZE, path_components),
    .get = read_paths,
};

static const struct sa_record multipath_record = {
    .layout = {.attribute = SA_MULTIPATH_RECORD, .size = MULTIPATH_RECORD_SIZE},
    .get_multi = read_multipaths,
    .answer = &path_record.layout,
};

const struct sa_extension paths_sa = {
    .records = LIST_OF(sa_record, &path_record, &multipath_record),
    .capabilities = capabilities,
};
