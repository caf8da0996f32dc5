#include "smd/program/attributes.h"

#include "smd/program/ports.h"
#include "smd/program/refusals.h"

enum purpose {
    TO_COUNT,
    TO_READ,
    TO_WRITE,
};

/* A block that is not confirmed. */
struct task {
    uint32_t modifier;
    size_t size;
    bool read_first;
    uint8_t wanted[SMP_DATA_SIZE];
};

/* Of one attribute of one port. As the port's one job, they have one request outstanding. */
struct blocks {
    struct port *port;
    const struct attribute *attribute;
    enum purpose purpose;
    bool unknown, any_unknown;
    struct task *tasks;
    size_t count, capacity, at;
    size_t index; /* of the attribute, in the sweep's list */
    bool refused; /* some block so far */
};

const struct attribute *attribute_numbered(uint16_t id)
{
    FOR_EACH_FEATURE (feature, program)
        for (const struct attribute *const *each = feature->program->attributes; each && *each;
             each++)
            if ((*each)->id == id)
                return *each;
    return NULL;
}

static const struct attribute *const *attributes_of(const struct port *port)
{
    return sweep_of(device_of(port))->attributes;
}

static size_t index_of(const struct port *port, const struct attribute *attribute)
{
    size_t index = 0;

    while (attributes_of(port)[index] != attribute)
        index++;
    return index;
}

bool attribute_is_unknown(const struct port *port, const struct attribute *attribute)
{
    return port_work(port)->unknown >> index_of(port, attribute) & 1;
}

void attribute_forget(struct port *port, const struct attribute *attribute)
{
    port_work(port)->unknown |= 1U << index_of(port, attribute);
    if (attribute->forget)
        attribute->forget(port);
}

uint32_t attribute_refusal(const struct port *port, const struct attribute *attribute)
{
    return (uint32_t)REFUSED_FIRST_ATTRIBUTE << index_of(port, attribute);
}

/* The bit that says that the port would not take the value. */
static uint32_t refusal_of(const struct port *port, const struct attribute *attribute)
{
    return attribute->need == NEED_OPTIONAL ? attribute_refusal(port, attribute)
                                            : attribute->refusal;
}

/* Comparing. */

void blocks_add(struct blocks *blocks, const struct block *block)
{
    bool unknown = blocks->unknown || !block->held;
    bool in_doubt =
        blocks->attribute->uniform && blocks->port->refused & blocks->attribute->refusal;

    if (blocks->purpose != TO_READ &&
        (!block->wanted ||
         (!unknown && !in_doubt && memcmp(block->held, block->wanted, block->size) == 0)))
        return;
    blocks->count++;
    blocks->any_unknown |= unknown;
    if (blocks->purpose == TO_COUNT)
        return;
    blocks->tasks = grow(blocks->tasks, &blocks->capacity, blocks->count, sizeof(*blocks->tasks));

    struct task *task = &blocks->tasks[blocks->count - 1];
    *task = (struct task){.modifier = block->modifier,
                          .size = block->size,
                          .read_first = blocks->purpose == TO_READ || blocks->attribute->amend ||
                                        (unknown && !block->write_unread)};
    if (block->wanted)
        memcpy(task->wanted, block->wanted, block->size);
}

/* Returns false if the attribute must wait. */
static bool list(struct blocks *blocks, size_t index)
{
    blocks->attribute = attributes_of(blocks->port)[index];
    blocks->unknown = port_work(blocks->port)->unknown >> index & 1;
    blocks->any_unknown = false;
    blocks->count = 0;
    return blocks->attribute->list(blocks->port, blocks);
}

static bool does_without(const struct port *port, const struct attribute *attribute)
{
    return attribute->need == NEED_OPTIONAL && port->refused & refusal_of(port, attribute);
}

bool attributes_plan(struct port *port)
{
    struct blocks blocks = {.port = port, .purpose = TO_COUNT};
    bool ready = port_is_ready(port), differ = false;

    for (size_t i = 0; (ready || port->refused) && attributes_of(port)[i]; i++) {
        if (!list(&blocks, i))
            continue;
        if (blocks.count == 0 && port->refused)
            refusal_note(port, refusal_of(port, blocks.attribute), false);
        differ |= blocks.count > 0 && !does_without(port, blocks.attribute);
    }
    return ready && differ;
}

/* Jobs. Each handler ends by going on with the job, or by ending it. */

static answer_handler on_read, on_written;

static void finish(struct blocks *job)
{
    port_work(job->port)->job = NULL;
    free(job->tasks);
    free(job);
}

/* Some blocks may be new and some old. */
static void abandon(struct blocks *job)
{
    attribute_forget(job->port, job->attribute);
    finish(job);
}

static bool may_write(const struct port *port)
{
    return !sweep_of(device_of(port))->round.outdated && port_is_ready(port);
}

/* Sends the present task's Set if `handler` is on_written, and otherwise its Get. */
static void send_request(struct blocks *job, answer_handler *handler)
{
    const struct attribute *attribute = job->attribute;
    const struct task *task = &job->tasks[job->at];
    struct port *port = job->port;

    if (job->purpose == TO_WRITE && !may_write(port))
        abandon(job);
    else if (handler == on_written)
        ask_set(port, attribute->id, task->modifier, task->wanted, handler);
    else if (attribute->modifier_to_read)
        ask_get(port, attribute->id, attribute->modifier_to_read(port, task->modifier), handler);
    else
        ask_get(port, attribute->id, task->modifier, handler);
}

static void begin_task(struct blocks *job)
{
    port_work(job->port)->job = job;
    send_request(job, job->tasks[job->at].read_first ? on_read : on_written);
}

/* Lists the job's attribute. Returns whether it has work, and counts as known from then on. */
static bool take_up(struct blocks *job)
{
    job->at = 0;
    job->refused = false;
    if (!list(job, job->index) || job->count == 0)
        return false;
    port_work(job->port)->unknown &= ~(1U << job->index);
    return true;
}

/* From the job's attribute on, takes up the first of this stage that must be written. */
static bool find_write(struct blocks *job)
{
    const struct port *port = job->port;
    const struct attribute *attribute;

    if (job->purpose != TO_WRITE || !may_write(port))
        return false;
    for (; (attribute = attributes_of(port)[job->index]); job->index++)
        if (attribute->stage == sweep_of(device_of(port))->round.phase->stage &&
            !does_without(port, attribute) && take_up(job))
            return true;
    return false;
}

static void next_task(struct blocks *job)
{
    struct port *port = job->port;

    if (++job->at < job->count && !(job->refused && job->attribute->uniform)) {
        begin_task(job);
        return;
    }
    if (job->purpose == TO_WRITE || job->attribute->need == NEED_OPTIONAL)
        refusal_note(port, refusal_of(port, job->attribute), job->refused);
    job->index++;
    if (find_write(job))
        begin_task(job);
    else
        finish(job);
}

static void take(const struct blocks *job, const struct mad_result *result)
{
    struct port *port = job->port;
    uint8_t data[SMP_DATA_SIZE] = {0};

    if (result->outcome == MAD_ANSWERED)
        memcpy(data, result->data, job->attribute->amend ? sizeof(data) : job->tasks[job->at].size);
    device_of(port)->dirty |= job->attribute->take(port, job->tasks[job->at].modifier, data);
}

/* Whether the answer shows the block to be as wanted. If not, the task holds the Set for it. */
static bool confirms(const struct blocks *job, const struct mad_result *result)
{
    struct task *task = &job->tasks[job->at];

    if (result->outcome != MAD_ANSWERED)
        return false;
    if (!job->attribute->amend)
        return memcmp(result->data, task->wanted, task->size) == 0;
    memcpy(task->wanted, result->data, SMP_DATA_SIZE);
    return !job->attribute->amend(job->port, task->modifier, task->wanted);
}

static void do_without(struct blocks *job, const struct mad_result *result)
{
    struct port *port = job->port;
    bool was_set = result->request->method == METHOD_SET;

    if (result->outcome == MAD_REFUSED && was_set)
        log_limited(&view_of(port)->trouble_log, result->now, LEVEL_WARNING,
                    "%s refuses a change of %s", link_name(policy_of(device_of(port)), port).text,
                    job->attribute->name);
    else if (result->outcome != MAD_LOST)
        take(job, result);
    job->refused = job->purpose == TO_WRITE;
    next_task(job);
}

/* Deals with a result that neither tells what the port holds, nor may be taken to. */
static bool went_wrong(struct blocks *job, const struct mad_result *result)
{
    const struct attribute *attribute = job->attribute;
    struct port *port = job->port;

    if (result->outcome == MAD_ANSWERED)
        return false;
    if (result->outcome == MAD_REFUSED && attribute->fall_back &&
        attribute->fall_back(port, result->request)) {
        port_work(port)->unknown |= (unsigned)job->any_unknown << job->index;
        if (take_up(job))
            begin_task(job);
        else
            finish(job);
    } else if (attribute->need == NEED_OPTIONAL) {
        do_without(job, result);
    } else if (result->outcome == MAD_LOST || attribute->need == NEED_VITAL) {
        /* One loss proves nothing. */
        if (attribute->presumed && device_of(port)->failures > 0 && !result->abandoned)
            refusal_note(port, attribute->refusal, true);
        port_fail(port, attribute->name);
        abandon(job);
    } else {
        return false;
    }
    return true;
}

static void on_read(struct port *port, const struct mad_result *result)
{
    struct blocks *job = port_work(port)->job;

    if (went_wrong(job, result))
        return;
    take(job, result);
    if (job->purpose == TO_READ || confirms(job, result)) {
        next_task(job);
    } else if (result->outcome != MAD_ANSWERED && job->attribute->amend) {
        job->refused = true; /* there is nothing to build a Set on */
        next_task(job);
    } else {
        send_request(job, on_written);
    }
}

static void on_read_back(struct port *port, const struct mad_result *result)
{
    struct blocks *job = port_work(port)->job;

    if (went_wrong(job, result))
        return;
    take(job, result);
    job->refused |= !confirms(job, result);
    next_task(job);
}

static void on_written(struct port *port, const struct mad_result *result)
{
    struct blocks *job = port_work(port)->job;

    if (went_wrong(job, result))
        return;
    if (confirms(job, result)) {
        take(job, result);
        next_task(job);
    } else if (job->attribute->need == NEED_WANTED) {
        send_request(job, on_read_back);
    } else if (job->attribute->need == NEED_OPTIONAL) {
        do_without(job, result);
    } else {
        port_fail(port, job->attribute->name);
        abandon(job);
    }
}

void attribute_read(struct port *port, const struct attribute *attribute)
{
    struct blocks job = {.port = port, .purpose = TO_READ, .index = index_of(port, attribute)};

    if (!port_work(port)->job && attribute_is_unknown(port, attribute) && take_up(&job))
        begin_task(xmemdup(&job, sizeof(job)));
}

void attributes_write(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        struct blocks job = {.port = port, .purpose = TO_WRITE};

        if (find_write(&job))
            begin_task(xmemdup(&job, sizeof(job)));
    }
}

void attributes_forget(struct port *port)
{
    port_work(port)->unknown = UINT16_MAX;
    for (const struct attribute *const *each = attributes_of(port); *each; each++)
        if ((*each)->forget)
            (*each)->forget(port);
}

void attributes_audit(struct device *device)
{
    for (const struct attribute *const *each = sweep_of(device)->attributes; *each; each++)
        if ((*each)->audited)
            FOR_EACH_PORT (port, device)
                attribute_forget(port, *each);
}

void attributes_end_refusals(struct port *port)
{
    for (const struct attribute *const *each = attributes_of(port); *each; each++)
        if (!(*each)->presumed)
            refusal_note(port, (*each)->refusal, false);
}

void attributes_cancel(struct view *view)
{
    for (size_t i = 0; view->queries && i < view->all.count; i++)
        FOR_EACH_PORT (port, view->all.items[i])
            if (port_work(port)->job)
                finish(port_work(port)->job);
}
