#include "exec/search/prospects.h"

/* Of two that tie, the earlier has the lower row ids as a rule, and those win. */
static bool precedes(pn_prospect a, pn_prospect b) {
    return (a.bound > b.bound) | ((a.bound == b.bound) & (a.number < b.number));
}

static void sift_down(pn_prospects *self, size_t at, pn_prospect item) {
    pn_prospect *items = self->items;
    for (size_t child; (child = 2 * at + 1) < self->count; at = child) {
        child += child + 1 < self->count && precedes(items[child + 1], items[child]);
        if (!precedes(items[child], item)) break;
        items[at] = items[child];
    }
    items[at] = item;
}

void pn_prospects_order(pn_prospects *self) {
    for (size_t at = self->count / 2; at-- > 0;) sift_down(self, at, self->items[at]);
}

pn_prospect pn_prospects_take(pn_prospects *self) {
    const pn_prospect best = self->items[0];
    self->count--;
    sift_down(self, 0, self->items[self->count]);
    return best;
}
