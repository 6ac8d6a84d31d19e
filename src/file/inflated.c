#include "file/inflated.h"

#include "base/alloc.h"
#include "runtime/cancel_scope.h"

typedef enum inflated_state { EMPTY, FILLING, READY } inflated_state;

struct pn_inflated {
    pn_inflated_key key;
    pn_buffer bytes;
    pn_bytes mapped; /* takes their place if they have been spilled */
    uint64_t position;
    _Atomic inflated_state state; /* it changes under the set's lock, as the members below do */
    size_t holders;
    pn_inflated *next;
};

static void lock(pn_inflated_set *set) {
    if (set) pthread_mutex_lock(&set->lock);
}

static void unlock(pn_inflated_set *set) {
    if (set) pthread_mutex_unlock(&set->lock);
}

/* NULL when memory runs out. */
static pn_inflated *hold(pn_inflated_set *set, pn_inflated_key key, pn_memory *memory) {
    lock(set);
    pn_inflated *item = set ? set->first : NULL;
    while (item && (item->key.page != key.page || item->key.slot != key.slot)) item = item->next;
    if (!item) item = pn_calloc(1, sizeof *item);
    if (item && item->holders++ == 0) {
        item->key = key;
        item->bytes.memory = memory;
        item->next = set ? set->first : NULL;
        if (set) set->first = item;
    }
    unlock(set);
    return item;
}

static void let_go(pn_inflated_set *set, pn_inflated *item) {
    lock(set);
    bool is_last = --item->holders == 0;
    if (is_last && set) {
        pn_inflated **link = &set->first;
        while (*link != item) link = &(*link)->next;
        *link = item->next;
        if (item->mapped.data) {
            pn_spill_unmap(item->mapped);
            pn_spill_free(&set->spill, item->position, item->mapped.size);
        }
    }
    unlock(set);
    if (!is_last) return;
    pn_buffer_release(&item->bytes);
    pn_free(item);
}

/* Without room on disk it stays in memory. */
static void spill_if_over_budget(pn_inflated_set *set, pn_inflated *item) {
    enum { WORTH_SPILLING = 64 << 10 };
    const pn_bytes bytes = pn_buffer_bytes(&item->bytes);
    if (!set || bytes.size < WORTH_SPILLING || pn_memory_in_use(item->bytes.memory) <= set->budget)
        return;
    lock(set);
    const bool has_room = pn_spill_reserve(&set->spill, bytes.size, &item->position);
    unlock(set);
    if (has_room && pn_spill_write(&set->spill, item->position, bytes, NULL) == PENNON_OK)
        item->mapped = pn_spill_map(&set->spill, item->position, bytes.size);
    if (item->mapped.data) pn_buffer_release(&item->bytes);
}

/* After a failure the next thread tries for itself, and so gets an error of its own. */
static pennon_status fill(pn_inflated_set *set, pn_inflated *item, pn_inflate_fn *inflate,
                          const void *user, pennon_error *error) {
    lock(set);
    while (set && item->state == FILLING) pn_wait(&set->settled, &set->lock);
    bool is_mine = item->state == EMPTY;
    if (is_mine) item->state = FILLING;
    unlock(set);
    if (!is_mine) return PENNON_OK;

    item->bytes.size = 0;
    pennon_status status = inflate(user, &item->bytes, error);
    if (status == PENNON_OK) spill_if_over_budget(set, item);
    lock(set);
    item->state = status == PENNON_OK ? READY : EMPTY;
    if (set) pthread_cond_broadcast(&set->settled);
    unlock(set);
    return status;
}

pennon_status pn_inflated_get(pn_inflated_holder *holder, pn_inflated_key key,
                              pn_inflate_fn *inflate, const void *user, pn_bytes *out,
                              pennon_error *error) {
    PN_TRY(pn_buffer_reserve(&holder->held, sizeof(pn_inflated *), error));
    pn_inflated **at = (pn_inflated **)holder->held.data;
    pn_inflated **end = (pn_inflated **)pn_buffer_end(&holder->held);
    while (at < end && (*at)->key.slot != key.slot) at++;
    if (at == end || (*at)->key.page != key.page) {
        pn_inflated *wanted = hold(holder->set, key, holder->held.memory);
        if (!wanted) return pn_out_of_memory(error);
        if (at < end) let_go(holder->set, *at);
        if (at == end) holder->held.size += sizeof(pn_inflated *);
        *at = wanted;
    }
    if ((*at)->state != READY) PN_TRY(fill(holder->set, *at, inflate, user, error));
    *out = (*at)->mapped.data ? (*at)->mapped : pn_buffer_bytes(&(*at)->bytes);
    if ((*at)->mapped.data) pn_spill_forget(*out);
    return PENNON_OK;
}

void pn_inflated_release(pn_inflated_holder *holder) {
    pn_inflated **held = (pn_inflated **)holder->held.data;
    for (size_t i = 0; i < holder->held.size / sizeof *held; i++) let_go(holder->set, held[i]);
    pn_buffer_release(&holder->held);
}
