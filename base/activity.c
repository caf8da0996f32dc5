#include "base/activity.h"

static _Thread_local activity_observer *current_observer;
static _Thread_local void *current_context;

void activity_observe(activity_observer *observer, void *context)
{
    current_observer = observer;
    current_context = context;
}

void activity_begin(struct activity activity)
{
    if (current_observer)
        current_observer(current_context, activity);
}
