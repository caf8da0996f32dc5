/*
 * Election, leases and commit, for three nodes on one subnet. Spin tries every order of the steps
 * below, so any message may be late or lost, and any node may crash, restart, freeze or step down
 * at any point. Promises do not interact, so one stands for all.
 *
 * Checked: a new master holds the promise if it was ever acknowledged, or is in doubt.
 * So does every standby that answers a host's read.
 * With ROUTES, what stands for all is the mark that a table is about to change, and writing the
 * table takes the place of acknowledging. That waits for the standbys' memory, and for no disk.
 * Each WAIVE_ macro removes one rule, and must make that check fail.
 */
#define NODES 3
#define NONE 3
#define LEASE 1
#ifdef WAIVE_DRIFT
#define WAIT LEASE
#else
#define WAIT (LEASE + 1)
#endif
#ifndef TENURES
#define TENURES 2 /* takeovers after the first master */
#endif

/* A replica's contents. */
#define PROMISE 1
#define DOUBT 2

typedef Node {
    unsigned memory : 2;
    bit disk; /* the promise only: a node that restarts has no lease, and so doubts anyway */
    bit frozen;

    bit master;
    bit unconfirmed;
    unsigned barrier : 2;
    unsigned joined : 3; /* a bit for each node */
    byte wait[NODES];    /* how long commits still wait for each standby */

    unsigned follows : 2 = NONE;
    bit current;         /* the tenure that it follows has not ended */
    bit stored;          /* its disk holds a prefix of that tenure */
    unsigned grant : 2;  /* what a grant that is on its way is still worth */
    unsigned lease : 2
};

Node node[NODES];
bit acknowledged;
bit skewed;
byte tenures;
byte pointed_at; /* the MasterSMLID in the ports */
byte i = NODES, j = NODES; /* as every loop leaves them, so that they add no states */

#define runs(n) (!node[n].frozen)
#define answers_as_master(n) (node[n].master && runs(n))
#define no_master (!answers_as_master(0) && !answers_as_master(1) && !answers_as_master(2))
#define serves(m) (answers_as_master(m) && !node[m].unconfirmed)
#define fed_by(s, m) (node[s].follows == m && node[s].current)

#ifdef WAIVE_BARRIER
#define past_barrier(m) true
#else
#define past_barrier(m) (node[m].barrier == 0)
#endif

#ifdef ROUTES
#define kept(n) (node[n].memory & PROMISE)
#define keeps_this_tenure(s) true
#else
#define kept(n) node[n].disk
#define keeps_this_tenure(s) node[s].stored
#endif

#ifdef WAIVE_COMMIT_WAIT
#define safe_at(s, m) true
#else
#define safe_at(s, m) (node[m].wait[s] == 0 || fed_by(s, m) && keeps_this_tenure(s) && kept(s))
#endif

#ifdef WAIVE_CATCH_UP
#define caught_up(s, m) true
#else
#define caught_up(s, m) (keeps_this_tenure(s) && kept(s) == (node[m].memory & PROMISE))
#endif

#define lower(x) x = (x > 0 -> x - 1 : 0)

inline leave(n) {
    node[n].follows = NONE;
    node[n].current = 0;
    node[n].stored = 0;
    node[n].grant = 0;
    node[n].lease = 0
}

/* Its standbys keep their leases, and may not know. */
inline end_tenure(n) {
    node[n].master = 0;
    node[n].unconfirmed = 0;
    node[n].barrier = 0;
    node[n].joined = 0;
    for (i : 0 .. NODES - 1) {
        node[n].wait[i] = 0;
        node[i].current = (node[i].follows == n -> 0 : node[i].current)
    }
    skip
}

/* Once the barrier is over, by either way, who has joined no longer matters. */
inline settle_barrier(n) {
    node[n].barrier = (node[n].joined == 7 -> 0 : node[n].barrier);
    node[n].joined = (node[n].barrier == 0 -> 0 : node[n].joined)
}

inline age_master(n) {
    lower(node[n].barrier);
    settle_barrier(n);
    for (j : 0 .. NODES - 1) {
        lower(node[n].wait[j])
    }
    skip
}

inline take_over(n) {
#ifndef WAIVE_LEASE
    node[n].memory = node[n].memory | (node[n].lease > 0 -> 0 : DOUBT);
#endif
    assert(!acknowledged || node[n].memory & (PROMISE | DOUBT));
    tenures++;
    node[n].joined = 1 << n | (node[n].lease > 0 -> 1 << node[n].follows : 0);
    leave(n);
    node[n].master = 1;
    node[n].barrier = WAIT;
    pointed_at = n
}

#ifdef WAIVE_STALL
#define STALLED 0
#else
#define STALLED 1
#endif

#ifdef WAIVE_READ_LEASE
#define may_read(n) (node[n].follows != NONE)
#else
#define may_read(n) (node[n].lease > 0)
#endif

/* What node n may do alone. Nodes 1 and 2 start alike, so 2 need not be the first successor. */
#define STEPS_OF(n) \
    :: d_step { runs(n) && !node[n].master && no_master && (n != 2 || tenures > 0) -> \
                take_over(n) } \
    :: d_step { serves(n) && pointed_at == n -> node[n].memory = node[n].memory | PROMISE } \
    :: d_step { serves(n) && kept(n) & node[n].memory & PROMISE && past_barrier(n) && \
                safe_at(0, n) && safe_at(1, n) && safe_at(2, n) -> acknowledged = 1 } \
    :: d_step { may_read(n) -> assert(!acknowledged || node[n].memory & (PROMISE | DOUBT)) } \
    /* The doubt ends when every host has reregistered. */ \
    :: d_step { serves(n) && pointed_at == n && node[n].memory & DOUBT -> \
                node[n].memory = node[n].memory & PROMISE | acknowledged } \
    :: d_step { node[n].disk = node[n].memory & PROMISE; node[n].stored = node[n].current } \
    :: d_step { answers_as_master(n) -> end_tenure(n) } \
    :: d_step { end_tenure(n); leave(n); node[n].frozen = 0; node[n].memory = node[n].disk } \
    :: d_step { node[n].master && runs(n) -> node[n].frozen = 1 } \
    :: d_step { node[n].frozen -> node[n].frozen = 0; node[n].unconfirmed = STALLED } \
    /* A stalled master goes on only if its port shows that nobody has taken over. */ \
    :: d_step { answers_as_master(n) && pointed_at == n -> node[n].unconfirmed = 0 } \
    /* Once, one master's clock gains a tick on the others. */ \
    :: d_step { node[n].master && !skewed -> skewed = 1; age_master(n) } \
    :: d_step { node[n].grant > 0 -> node[n].lease = node[n].grant; node[n].grant = 0 }

/* What passes between standby s and master m. */
#define STEPS_BETWEEN(s, m) \
    :: d_step { answers_as_master(m) && !node[s].master -> \
                if \
                :: !fed_by(s, m) -> leave(s); node[s].follows = m; node[s].current = 1 \
                :: else \
                fi; \
                node[m].joined = node[m].joined | 1 << s; settle_barrier(m); \
                node[s].memory = node[m].memory } \
    :: d_step { serves(m) && fed_by(s, m) && past_barrier(m) && caught_up(s, m) -> \
                node[m].wait[s] = WAIT; node[s].grant = LEASE }

active proctype cluster() {
    node[0].master = 1;
    do
    :: tenures == TENURES -> break
    :: atomic { tenures < TENURES ->
       if
       :: d_step {
              for (i : 0 .. NODES - 1) {
                  lower(node[i].lease);
                  lower(node[i].grant);
                  age_master(i)
              }
              skip
          }
       STEPS_OF(0)
       STEPS_OF(1)
       STEPS_OF(2)
       STEPS_BETWEEN(0, 1)
       STEPS_BETWEEN(0, 2)
       STEPS_BETWEEN(1, 0)
       STEPS_BETWEEN(1, 2)
       STEPS_BETWEEN(2, 0)
       STEPS_BETWEEN(2, 1)
       fi }
    od
}
