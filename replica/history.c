#include "replica/history.h"

void member_formats_add(struct member_formats *formats, uint64_t name_hash, uint32_t format)
{
    if (formats->count < COUNT_OF(formats->list))
        formats->list[formats->count++] = (struct member_format){name_hash, format};
}

uint32_t member_formats_find(const struct member_formats *formats, uint64_t name_hash)
{
    for (size_t i = 0; i < formats->count; i++)
        if (formats->list[i].name_hash == name_hash)
            return formats->list[i].format;
    return 0;
}

Wire__MemberFormats *member_formats_message(const struct member_formats *formats)
{
    Wire__MemberFormats message = WIRE__MEMBER_FORMATS__INIT;

    message.n_members = formats->count;
    message.members = xcalloc(formats->count, sizeof(*message.members));
    for (size_t i = 0; i < formats->count; i++) {
        Wire__MemberFormat member = WIRE__MEMBER_FORMAT__INIT;
        member.name_hash = formats->list[i].name_hash;
        member.format = formats->list[i].format;
        message.members[i] = xmemdup(&member, sizeof(member));
    }
    return xmemdup(&message, sizeof(message));
}

/* NULL gives an empty list. */
static struct member_formats member_formats_read(const Wire__MemberFormats *message)
{
    struct member_formats formats = {0};

    for (size_t i = 0; message && i < message->n_members; i++)
        member_formats_add(&formats, message->members[i]->name_hash, message->members[i]->format);
    return formats;
}

static void append(struct history *history, struct tenure tenure)
{
    if (history->count == HISTORY_TENURES_MAX)
        memmove(history->tenures, history->tenures + 1, --history->count * sizeof(tenure));
    history->tenures[history->count++] = tenure;
}

bool history_advance(struct history *history, const Wire__Delta *delta)
{
    struct position position = {delta->position->epoch, delta->position->sequence};
    bool starts_tenure = position.epoch != history->last.epoch;

    if (starts_tenure)
        append(history, (struct tenure){position.epoch, position.sequence, delta->leased});
    if (delta->drops_standby)
        history->dropped_at = position.sequence;
    history->last = position;
    /* A master that logs no formats would not tell of a member that was rolled back. */
    if (starts_tenure || delta->formats)
        history->formats = member_formats_read(delta->formats);
    return starts_tenure || delta->formats;
}

static const struct tenure *tenure_at(const struct history *history, uint64_t sequence)
{
    for (size_t i = history->count; i-- > 0;)
        if (history->tenures[i].first_sequence <= sequence)
            return &history->tenures[i];
    return NULL;
}

uint64_t history_epoch_at(const struct history *history, uint64_t sequence)
{
    const struct tenure *tenure = tenure_at(history, sequence);

    return tenure ? tenure->epoch : 0;
}

static uint64_t last_sequence_of(const struct history *history, size_t index)
{
    return index + 1 < history->count ? history->tenures[index + 1].first_sequence - 1
                                      : history->last.sequence;
}

uint64_t history_common(const struct history *ours, const struct history *theirs)
{
    for (size_t i = ours->count; i-- > 0;)
        for (size_t j = theirs->count; j-- > 0;)
            if (ours->tenures[i].epoch == theirs->tenures[j].epoch)
                return MIN(last_sequence_of(ours, i), last_sequence_of(theirs, j));
    return 0;
}

/*
 * A master acknowledges nothing that a lease holder lacks, until it logs that it has stopped
 * waiting. So if our side went on under a lease, and theirs shows neither that entry nor a tenure
 * of its own, their tail is only what was in flight when the master was lost.
 */
bool history_may_hide_promises(const struct history *ours, const struct history *theirs)
{
    uint64_t common = history_common(ours, theirs);
    const struct tenure *successor = tenure_at(ours, common + 1);

    if (common == theirs->last.sequence)
        return false;
    return common == 0 || !successor || successor->first_sequence != common + 1 ||
           !successor->leased || theirs->dropped_at > common ||
           theirs->last.epoch != history_epoch_at(ours, common);
}

Wire__History *history_message(const struct history *history)
{
    Wire__History *message = xcalloc(1, sizeof(*message));

    wire__history__init(message);
    message->formats = member_formats_message(&history->formats);
    message->n_tenures = history->count;
    message->tenures = xcalloc(history->count, sizeof(*message->tenures));
    for (size_t i = 0; i < history->count; i++) {
        Wire__Tenure tenure = WIRE__TENURE__INIT;
        tenure.epoch = history->tenures[i].epoch;
        tenure.first_sequence = history->tenures[i].first_sequence;
        tenure.leased = history->tenures[i].leased;
        message->tenures[i] = xmemdup(&tenure, sizeof(tenure));
    }
    return message;
}

Wire__Progress *history_progress(const struct history *history, uint64_t digest, uint32_t format,
                                 struct progress_message *storage)
{
    *storage = (struct progress_message){WIRE__PROGRESS__INIT, WIRE__POSITION__INIT};
    storage->position.epoch = history->last.epoch;
    storage->position.sequence = history->last.sequence;
    storage->progress.format = format;
    storage->progress.position = &storage->position;
    storage->progress.digest = digest;
    storage->progress.dropped_at = history->dropped_at;
    return &storage->progress;
}

bool history_read_tenures(struct history *history, const Wire__History *message)
{
    uint64_t previous = 0;

    history->count = 0;
    if (!message || message->n_tenures > HISTORY_TENURES_MAX)
        return false;
    history->formats = member_formats_read(message->formats);
    for (size_t i = 0; i < message->n_tenures; i++) {
        const Wire__Tenure *tenure = message->tenures[i];
        if (tenure->first_sequence <= previous)
            return false;
        previous = tenure->first_sequence;
        append(history, (struct tenure){tenure->epoch, previous, tenure->leased});
    }
    return true;
}

bool history_read(struct history *history, const Wire__History *message,
                  const Wire__Progress *progress)
{
    if (!progress || !history_read_tenures(history, message))
        return false;
    history->last = (struct position){progress->position->epoch, progress->position->sequence};
    history->dropped_at = progress->dropped_at;
    if (history->count == 0)
        return history->last.sequence == 0;

    const struct tenure *latest = &history->tenures[history->count - 1];
    return latest->epoch == history->last.epoch &&
           latest->first_sequence <= history->last.sequence && history->last.sequence <= INT64_MAX;
}
