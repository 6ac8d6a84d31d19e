/* Sorting any number of pairs of a key and a number, on all cores and in bounded memory. What does
 * not fit goes to a spill file. The order is that of sort_batch.h, whatever the threads do. */
#ifndef PN_COMPUTE_SORTER_H
#define PN_COMPUTE_SORTER_H

#include "compute/sort_batch.h"
#include "runtime/context.h"

typedef struct pn_sorter pn_sorter;

/* It has `workers` inputs, and holds about `budget` bytes. The context outlives it. */
PN_STATUS pn_sorter_create(pennon_context *context, bool has_words, size_t workers, size_t budget,
                           pn_sorter **out, pennon_error *error);
/* Accepts NULL. */
void pn_sorter_close(pn_sorter *self);

/* A worker adds some pairs to its input, and then has the sorter take them if they are enough. */
pn_sort_batch *pn_sorter_input(pn_sorter *self, size_t worker);
PN_STATUS pn_sorter_take(pn_sorter *self, size_t worker, pennon_error *error);

/* The same for one thread that fills all the inputs in turn. It moves *worker, which starts as 0,
 * on from an input that is full, and after the last it sorts them side by side. */
PN_STATUS pn_sorter_take_in_turn(pn_sorter *self, size_t *worker, pennon_error *error);

/* Once all pairs are added: gives them to `visit` in order, some at a time, on the calling thread.
 * Afterwards the sorter can only be closed. It ends early as runtime/cancel_scope.h says. */
typedef pennon_status (*pn_sorted_fn)(void *user, const pn_sort_batch *sorted, pennon_error *error);
PN_STATUS pn_sorter_drain(pn_sorter *self, pn_sorted_fn visit, void *user, pennon_error *error);

/* The same for a caller that asks for each batch. It lasts until the next call, and is NULL at the
 * end. */
PN_STATUS pn_sorter_next(pn_sorter *self, const pn_sort_batch **out, pennon_error *error);

#endif
