#include "smd/features/counters/trend.h"

/* InfiniBand allows a link one damaged bit in this many. */
#define BITS_PER_ERROR 1e12
/* A sound link does far better, so this rate is a fault too if it never lets up. */
#define BITS_PER_TRICKLING_ERROR 1e14
/*
 * Of the time, counted in the shortest ticks that a device can have: a byte on each lane. Every
 * busy link waits a little, and a device with long ticks could never reach a much larger share.
 */
#define WAITING_SHARE 0.01

/* How many of the last MEMORY samples must show each sign. */
#define ERRED_TO_JUDGE 2
#define FELL_TO_JUDGE 5
#define TRICKLED_TO_JUDGE MEMORY
#define TRICKLED_TO_KEEP 5

#define OLD_ERRORS_MIN 100

void trend_resume(struct trend *trend, const struct verdict *verdict)
{
    if (!verdict)
        return;
    trend->erred = trend->erring = verdict->erring;
    trend->waited = verdict->congested;
    for (enum counter each = 0; each < ERRORS_END; each++)
        if (strcmp(verdict->cause, counter_name(each)) == 0)
            trend->cause = (uint8_t)each;
}

void trend_clear(struct trend *trend)
{
    free(trend->rises);
    trend->rises = NULL;
    trend->erred = trend->trickled = trend->fell = trend->waited = 0;
    trend->rose = trend->errors_rose = trend->host_left = 0;
    trend->erring = false;
}

static void remember(uint16_t *samples, bool latest)
{
    *samples = (uint16_t)((*samples << 1 | latest) & ((1U << MEMORY) - 1));
}

/* What one sample shows. */
struct signs {
    bool erred, trickled, fell, host_left, waited, any_error;
};

static void judge(struct trend *trend, struct signs signs)
{
    remember(&trend->erred, signs.erred);
    remember(&trend->trickled, signs.trickled);
    remember(&trend->fell, signs.fell);
    remember(&trend->host_left, signs.host_left);
    remember(&trend->waited, signs.waited);
    remember(&trend->errors_rose, signs.any_error);

    int trickles = __builtin_popcount(trend->trickled);
    if (__builtin_popcount(trend->erred) >= ERRED_TO_JUDGE || trickles >= TRICKLED_TO_JUDGE) {
        trend->erring = true;
    } else if (__builtin_popcount(trend->fell) >= FELL_TO_JUDGE) {
        trend->erring = true;
        trend->cause = COUNTER_LINK_DOWNS;
    } else if (!trend->erred && !trend->fell && trickles < TRICKLED_TO_KEEP) {
        trend->erring = false;
    }
}

static bool any_rose(const uint64_t *risen, enum counter end)
{
    for (enum counter each = 0; each < end; each++)
        if (risen[each])
            return true;
    return false;
}

static void keep_rise(struct trend *trend, const uint64_t *risen, usec_t length)
{
    remember(&trend->rose, any_rose(risen, TROUBLES_END));
    if (!trend->rose) {
        free(trend->rises);
        trend->rises = NULL;
        return;
    }
    if (!trend->rises)
        trend->rises = xcalloc(2, sizeof(*trend->rises));
    if (trend->rises->samples == MEMORY) {
        trend->rises[1] = trend->rises[0];
        trend->rises[0] = (struct rise){0};
    }
    for (enum counter each = 0; each < TROUBLES_END; each++)
        trend->rises->of[each] += risen[each];
    trend->rises->length += length;
    trend->rises->samples++;
}

void trend_pass_over(struct trend *trend)
{
    static const uint64_t nothing[TROUBLES_END];

    trend->was_down = true;
    judge(trend, (struct signs){0});
    keep_rise(trend, nothing, 0);
}

/* A counter that is lower than before was cleared, or its device rebooted: it has risen from 0. */
static void find_rise(const struct counts *old, const struct counts *new, uint64_t *risen)
{
    counter_set comparable = old->known & new->known & ~(old->wide ^ new->wide);

    for (enum counter each = 0; each < COUNTER_COUNT; each++) {
        uint64_t before = new->of[each] >= old->of[each] ? old->of[each] : 0;

        risen[each] = comparable & COUNTER_BIT(each) ? new->of[each] - before : 0;
    }
}

static void add_to_sums(struct trend *trend, const uint64_t *risen)
{
    for (enum counter each = 0; each < ERRORS_END; each++)
        trend->sums[SUM_ERRORS] += (double)risen[each];
    trend->sums[SUM_WAITS] += (double)risen[COUNTER_TRANSMIT_WAITS];
    trend->sums[SUM_DISCARDS] += (double)risen[COUNTER_TRANSMIT_DISCARDS];
    trend->sums[SUM_TRANSMIT_BYTES] += (double)risen[COUNTER_TRANSMIT_BYTES];
    trend->sums[SUM_RECEIVE_BYTES] += (double)risen[COUNTER_RECEIVE_BYTES];
}

/* Sets the cause. `bit_errors` are allowed, but no other kind. */
static bool exceeds(struct trend *trend, const uint64_t *risen, double bit_errors)
{
    for (enum counter each = 0; each < COUNTER_LINK_DOWNS; each++) {
        double allowed = each < BIT_ERRORS_END ? bit_errors : 0;

        if ((double)risen[each] > allowed) {
            trend->cause = (uint8_t)each;
            return true;
        }
    }
    return false;
}

/* A counter that ran up to its maximum must be taken to be rising still. */
static bool has_run_out(const struct trend *trend)
{
    return (trend->erred & 1 || (trend->erring && trend->trickled & 1)) &&
           trend->last.saturated & COUNTER_BIT(trend->cause);
}

/*
 * A link that goes down counts errors and discards as it does so, however sound its cable. A host
 * takes its link down several times in a reboot, but then its own counters start again. So the
 * falls of a host's link are judged only at the host's end.
 */
static void judge_rise(struct trend *trend, const struct port *port, const uint64_t *risen,
                       usec_t length)
{
    struct link_mode mode = port_link_mode(port);
    double bits = (double)link_mode_mbps(mode) * (double)length;
    double ticks = bits / (8.0 * MAX(mode.lanes, 1));
    struct signs signs = {0};
    bool to_host = port->node->type == NODE_SWITCH && port->peer->node->type != NODE_SWITCH;

    if (risen[COUNTER_LINK_DOWNS] || trend->was_down) {
        signs.fell = signs.any_error = risen[COUNTER_LINK_DOWNS] && !to_host;
        signs.host_left = risen[COUNTER_LINK_DOWNS] && to_host;
    } else {
        signs.erred = has_run_out(trend) || exceeds(trend, risen, 1 + bits / BITS_PER_ERROR);
        signs.trickled = signs.erred || exceeds(trend, risen, bits / BITS_PER_TRICKLING_ERROR);
        signs.waited = (double)risen[COUNTER_TRANSMIT_WAITS] > ticks * WAITING_SHARE;
        signs.any_error = any_rose(risen, ERRORS_END);
    }
    judge(trend, signs);
}

void trend_add(struct trend *trend, const struct port *port, const struct sample *sample)
{
    uint64_t link = port_subject(port->peer), risen[COUNTER_COUNT];
    bool moved = trend->link && trend->link != link, is_first = !trend->last.known;
    usec_t length = sample->at - trend->read_at;

    if (moved)
        trend_clear(trend);
    trend->link = link;
    trend->unread = sample->unread;
    if (sample->unread)
        return; /* the verdict stands, since nothing says that the link has healed */
    find_rise(&trend->last, &sample->counts, risen);
    add_to_sums(trend, is_first ? sample->counts.of : risen);
    trend->last = sample->counts;
    trend->read_at = sample->at;
    if (!is_first && !moved) {
        judge_rise(trend, port, risen, length);
        keep_rise(trend, risen, length);
    }
    trend->was_down = false;
}

struct rise trend_rise(const struct trend *trend)
{
    struct rise rise = {0};

    for (size_t i = 0; trend->rises && i < 2; i++) {
        for (enum counter each = 0; each < TROUBLES_END; each++)
            rise.of[each] += trend->rises[i].of[each];
        rise.length += trend->rises[i].length;
    }
    return rise;
}

double rise_per_second(const struct rise *rise, enum counter first, enum counter end)
{
    double sum = 0;

    for (enum counter each = first; each < end; each++)
        sum += (double)rise->of[each];
    return sum * SECOND / (double)MAX(rise->length, 1);
}

bool trend_holds_errors(const struct trend *trend)
{
    for (enum counter each = 0; each < COUNTER_LINK_DOWNS; each++)
        if (trend->last.of[each] >= OLD_ERRORS_MIN || trend->last.saturated & COUNTER_BIT(each))
            return true;
    return false;
}

enum condition trend_condition(const struct trend *trend)
{
    struct rise rise = trend_rise(trend);

    if (trend->erring)
        return CONDITION_ERRING;
    if (trend->errors_rose)
        return CONDITION_ERRORS;
    if (trend->waited)
        return CONDITION_CONGESTED;
    if (trend->unread || !trend->last.known)
        return CONDITION_UNREAD;
    if (trend_saturated(trend))
        return CONDITION_SATURATED;
    if (trend->host_left)
        return CONDITION_HOST_LEFT;
    if (trend_holds_errors(trend))
        return CONDITION_OLD_ERRORS;
    if (rise_per_second(&rise, ERRORS_END, CONGESTION_END) > 0)
        return CONDITION_WAITING;
    return trend->rose ? CONDITION_DROPS : CONDITION_OK;
}
