#include "smd/features/reports/reporter.h"

#include "base/slice.h"
#include "smd/features/reports/notices.h"
#include "smd/features/reports/subscriptions.h"
#include "smd/mad/requests.h"
#include "smd/sa/access.h"

#define WINDOW 512
#define TRIES 4
#define TIMEOUT (500 * MSEC)

/*
 * Recent kernels await at most 16 answers for an agent, and queue its further requests. So a first
 * try holds one of these places only briefly. Tries to those who have not answered share half of
 * them, and beyond that go out with no answer awaited.
 */
#define PLACES 16
#define PLACES_FOR_THE_SLOW 8
#define FIRST_TIMEOUT (25 * MSEC)

#define HOP_LIMIT_LOCAL 1

/* A Report that awaits its answer. */
struct report {
    uint64_t serial; /* 0 in a free slot */
    uint8_t subscription[SUBSCRIPTION_KEY_SIZE];
    unsigned tries;
};

/* One try, which travels as the tag of its request. */
union attempt {
    uint64_t tag;
    struct {
        uint32_t number;
        uint16_t lid;
        uint16_t slot; /* WINDOW if it is not to be retried */
    };
};

struct kernel_place {
    uint32_t attempt;
    usec_t free_at;
};

struct reporter {
    struct sm *sm;
    struct fabric *fabric;
    uint32_t attempts;
    struct kernel_place places[PLACES];

    uint64_t committed;             /* notices up to this serial may be revealed */
    uint64_t awaited, awaited_mark; /* and those up to this one, once the mark is committed */
    uint64_t launched;              /* every subscriber has been sent those up to this one */
    bool midway;                    /* through the next, at the subscription below */
    uint8_t subscription[SUBSCRIPTION_KEY_SIZE];

    struct report reports[WINDOW];
    size_t in_flight;
    /* By LID. These get one try and no slot, so that the dead do not delay the living. */
    uint8_t silent[(LID_UNICAST_MAX + 1) / 8];
};

struct reporter *reporter_new(struct sm *sm)
{
    struct reporter *reporter = xcalloc(1, sizeof(*reporter));

    reporter->sm = sm;
    reporter->fabric = sm->fabric;
    return reporter;
}

void reporter_free(struct reporter *reporter)
{
    requests_cancel(reporter->sm->requests, reporter);
    free(reporter);
}

static void set_silent(struct reporter *reporter, uint16_t lid, bool silent)
{
    if (lid <= LID_UNICAST_MAX)
        ib_set(reporter->silent, IB_FIELD(lid, 1), silent);
}

void reporter_heard_from(struct reporter *reporter, uint16_t lid)
{
    set_silent(reporter, lid, false);
}

static bool field_covers(const uint8_t *info, ib_field field, uint64_t value)
{
    return ib_get(info, field) == value || ib_get(info, field) == ib_field_mask(field);
}

static bool covers_source(const uint8_t *info, const uint8_t *notice)
{
    const uint8_t *gid = SA_AT(info, II_GID);
    uint64_t first = ib_get(info, II_FIRST_LID), last = ib_get(info, II_LAST_LID);
    uint64_t lid = ib_get(notice, NOTICE_ISSUER_LID), number = ib_get(notice, NOTICE_NUMBER);

    if (gid_is_zero(gid))
        return first == LID_PERMISSIVE || (lid >= first && lid <= MAX(first, last));
    return memcmp(gid, SA_AT(notice, NOTICE_ISSUER_GID), GID_SIZE) == 0 ||
           (number >= TRAP_GID_IN_SERVICE && number <= TRAP_GROUP_DELETED &&
            memcmp(gid, SA_AT(notice, NOTICE_GID), GID_SIZE) == 0);
}

static bool covers(const struct subscription *subscription, const uint8_t *notice)
{
    const uint8_t *info = subscription->key + SUBSCRIPTION_INFO;
    uint16_t number = (uint16_t)ib_get(notice, NOTICE_NUMBER);

    return field_covers(info, II_NUMBER, number) &&
           ib_get(info, II_IS_GENERIC) == ib_get(notice, NOTICE_IS_GENERIC) &&
           field_covers(info, II_TYPE, ib_get(notice, NOTICE_TYPE)) &&
           field_covers(info, II_PRODUCER, ib_get(notice, NOTICE_PRODUCER)) &&
           covers_source(info, notice) && (subscription->trusted || !trap_is_secret(number));
}

/* The subscriber's LID, if it is there and may hear of the notice's subject; or 0. */
static uint16_t recipient(const struct reporter *reporter, const struct subscription *subscription,
                          const struct notice *notice)
{
    struct guid_owner owner =
        guid_owner(reporter->fabric, ib_get(subscription->key, SUBSCRIPTION_PORT));
    const struct port *port = topology_port(reporter->fabric->topology, owner.port_guid);
    struct pkey_set room;

    if (!port ||
        !pkeys_common((struct pkeys){notice->pkeys, notice->pkey_count},
                      owner.pkeys.list ? owner.pkeys : pkeys_of(reporter->fabric, port, &room)))
        return 0;
    return owner.lid ? owner.lid : port_lid(port);
}

/* When the next of all the places is free. */
static usec_t place_free_at(const struct reporter *reporter)
{
    usec_t earliest = NEVER;

    for (size_t i = 0; i < PLACES; i++)
        earliest = MIN(earliest, reporter->places[i].free_at);
    return earliest;
}

/* Returns how long the kernel is to await the answer: 0 if there is no place for it. */
static usec_t take_place(struct reporter *reporter, uint32_t attempt, bool slow, usec_t now)
{
    usec_t timeout = slow ? TIMEOUT : FIRST_TIMEOUT;

    for (size_t i = slow ? PLACES_FOR_THE_SLOW : PLACES; i-- > 0;)
        if (reporter->places[i].free_at <= now) {
            reporter->places[i] = (struct kernel_place){attempt, now + timeout};
            return timeout;
        }
    return 0;
}

static mad_callback on_result;

static void send_report(struct reporter *reporter, const struct subscription *subscription,
                        const struct notice *notice, union attempt attempt, usec_t now)
{
    bool is_retried = attempt.slot < WINDOW;
    bool slow = !is_retried || reporter->reports[attempt.slot].tries > 1;
    const struct port *own = topology_port(reporter->fabric->topology, reporter->sm->port.guid);
    _Alignas(8) uint8_t mad[MAD_SIZE];
    struct mad_address to = {
        .qpn = (uint32_t)ib_get(subscription->key + SUBSCRIPTION_INFO, II_QPN),
        .lid = attempt.lid,
        .pkey_index = port_default_pkey_index(own),
        .sl = subscription->sl,
        .has_grh = subscription->has_grh,
        .hop_limit = subscription->has_grh ? HOP_LIMIT_LOCAL : 0,
    };

    memcpy(to.gid, subscription->gid, GID_SIZE);
    mad_begin(mad, CLASS_SA, SA_CLASS_VERSION, METHOD_REPORT, ATTR_NOTICE);
    ib_set(mad, SA_RECORD_WORDS, NOTICE_SIZE / 8);
    memcpy(mad + SA_HEADER_SIZE, notice->wire, NOTICE_SIZE);
    attempt.number = ++reporter->attempts;

    usec_t timeout = take_place(reporter, attempt.number, slow, now);
    requests_send(reporter->sm->requests, now,
                  &(struct mad_request){
                      .mad = mad,
                      .to = to,
                      .timeout = timeout,
                      .patience = TIMEOUT,
                      .owner = reporter,
                      .callback = is_retried || timeout ? on_result : NULL,
                      .context = reporter,
                      .tag = attempt.tag,
                  });
}

/* Returns whether there is another try. */
static bool retry(struct reporter *reporter, union attempt attempt, usec_t now)
{
    struct report *report = &reporter->reports[attempt.slot];
    const struct subscription *subscription = sorted_find(
        subscriptions_all(reporter->fabric), report->subscription, SUBSCRIPTION_KEY_SIZE);
    const struct notice *notice = notices_after(reporter->fabric, report->serial - 1);

    if (report->tries == TRIES)
        set_silent(reporter, attempt.lid, true);
    if (report->tries++ == TRIES || !subscription || !notice)
        return false;
    send_report(reporter, subscription, notice, attempt, now);
    return true;
}

static void on_result(void *context, const struct mad_result *result)
{
    struct reporter *reporter = context;
    union attempt attempt = {result->tag};

    if (result->outcome != MAD_LOST)
        set_silent(reporter, attempt.lid, false);
    for (size_t i = 0; i < PLACES; i++)
        if (reporter->places[i].attempt == attempt.number)
            reporter->places[i].free_at = 0;
    if (attempt.slot == WINDOW ||
        (result->outcome == MAD_LOST && retry(reporter, attempt, result->now)))
        return;
    reporter->reports[attempt.slot].serial = 0;
    reporter->in_flight--;
}

static void launch(struct reporter *reporter, const struct subscription *subscription, uint16_t lid,
                   const struct notice *notice, usec_t now)
{
    bool silent = lid > LID_UNICAST_MAX || ib_get(reporter->silent, IB_FIELD(lid, 1));
    union attempt attempt = {.lid = lid, .slot = silent ? WINDOW : 0};

    if (!silent) {
        while (reporter->reports[attempt.slot].serial)
            attempt.slot++;

        struct report *report = &reporter->reports[attempt.slot];
        *report = (struct report){.serial = notice->serial, .tries = 1};
        memcpy(report->subscription, subscription->key, SUBSCRIPTION_KEY_SIZE);
        reporter->in_flight++;
    }
    send_report(reporter, subscription, notice, attempt, now);
}

/* Returns whether every subscriber has now been sent the notice. */
static bool launch_notice(struct reporter *reporter, const struct notice *notice, usec_t now,
                          struct slice *slice)
{
    const struct sorted *all = subscriptions_all(reporter->fabric);
    size_t i =
        reporter->midway ? sorted_seek(all, reporter->subscription, SUBSCRIPTION_KEY_SIZE) : 0;

    for (; i < all->count; i++) {
        const struct subscription *subscription = all->items[i];

        reporter->midway = !slice_has_time(slice) || reporter->in_flight == WINDOW ||
                           place_free_at(reporter) > now;
        if (reporter->midway) {
            memcpy(reporter->subscription, subscription->key, SUBSCRIPTION_KEY_SIZE);
            return false;
        }

        uint16_t lid =
            covers(subscription, notice->wire) ? recipient(reporter, subscription, notice) : 0;
        if (lid)
            launch(reporter, subscription, lid, notice, now);
    }
    reporter->midway = false;
    return true;
}

/* A notice reveals a promise, such as a new group, so it waits for the journal as a reply does. */
static void follow_journal(struct reporter *reporter)
{
    const struct journal *journal = &reporter->fabric->journal;
    const struct sorted *notices = notices_all(reporter->fabric);
    uint64_t last = ib_get(notices->items[notices->count - 1], NOTICE_KEY_SERIAL);

    while (reporter->committed < last) {
        if (reporter->awaited <= reporter->committed) {
            reporter->awaited = last;
            reporter->awaited_mark = journal_mark(journal);
        }
        if (!journal_committed(journal, reporter->awaited_mark))
            return;
        reporter->committed = reporter->awaited;
    }
}

static void launch_notices(struct reporter *reporter, usec_t now, struct slice *slice)
{
    const struct notice *notice;

    while ((notice = notices_after(reporter->fabric, reporter->launched)) &&
           slice_has_time(slice)) {
        if (notice->serial > reporter->committed || !launch_notice(reporter, notice, now, slice))
            return;
        reporter->launched = notice->serial;
    }
}

static void erase_delivered(struct reporter *reporter, struct slice *slice)
{
    uint64_t delivered = reporter->launched;
    const struct notice *notice;

    for (size_t i = 0; i < WINDOW; i++)
        if (reporter->reports[i].serial)
            delivered = MIN(delivered, reporter->reports[i].serial - 1);
    while (slice_has_time(slice) && (notice = notices_after(reporter->fabric, 0)) &&
           notice->serial <= delivered) {
        fabric_erase(reporter->fabric, &notices_table, notice->key);
        journal_mark(&reporter->fabric->journal);
    }
}

usec_t reporter_step(struct reporter *reporter, usec_t now)
{
    struct slice launching = {0}, erasing = {0};

    if (notices_all(reporter->fabric)->count == 0)
        return NEVER;
    follow_journal(reporter);
    launch_notices(reporter, now, &launching);
    erase_delivered(reporter, &erasing);
    if (launching.over || erasing.over)
        return now;
    return place_free_at(reporter) > now ? place_free_at(reporter) : NEVER;
}
