/*
 * The early takeover from a master whose link is down, but which may be alive and only unheard. Its
 * own commands still make promises. A tick is half the failover timeout.
 *
 * Checked: once the standby has taken over under its lease, the old master acknowledges nothing.
 * WAIVE_LEASE_MARGIN removes the rule that the lease must outlast the master, and must make that fail.
 */
#define TIMEOUT 2
#define LEASE (2 * TIMEOUT)
#define WAIT LEASE /* the allowance for drift is failover.pml's subject */
#ifdef WAIVE_LEASE_MARGIN
#define MARGIN 0
#else
#define MARGIN TIMEOUT
#endif

bit leads = 1, link_down, replaced;
byte down_for, wait, lease, grant;

#define lower(x) x = (x > 0 -> x - 1 : 0)

active proctype pair() {
    do
    /* Within the timeout the master steps down, or has its link back and finds its successor. */
    :: d_step { lower(wait); lower(lease); lower(grant);
                down_for = (link_down && down_for < TIMEOUT -> down_for + 1 : down_for);
                leads = leads && down_for < TIMEOUT }
    :: d_step { leads && !replaced -> wait = WAIT; grant = LEASE }
    :: d_step { grant > 0 && !replaced -> lease = grant; grant = 0 }
    :: link_down = 1
    :: d_step { link_down && lease > MARGIN -> replaced = 1 }
    :: d_step { leads && wait == 0 -> assert(!replaced) }
    od
}
