/* Which rows to read or copy: a range, or picks from one. */
#ifndef PN_BASE_ROWS_H
#define PN_BASE_ROWS_H

#include "base/common.h"

/* Row i is first + picks[i], or first + i without picks. That sum may wrap: moving the origin past
 * `first` changes no pick. Readers of files need the picks strictly ascending. */
typedef struct pn_rows {
    uint64_t first;
    size_t count;
    const uint32_t *picks;
} pn_rows;

static inline pn_rows pn_rows_range(uint64_t first, size_t count) {
    return (pn_rows){.first = first, .count = count};
}

static inline uint64_t pn_rows_at(pn_rows rows, size_t i) {
    return rows.first + (rows.picks ? rows.picks[i] : i);
}

/* One past the last of some ascending rows. */
static inline uint64_t pn_rows_end(pn_rows rows) { return pn_rows_at(rows, rows.count - 1) + 1; }

/* The same rows, counted from `origin`. */
static inline pn_rows pn_rows_from(pn_rows rows, uint64_t origin) {
    rows.first -= origin;
    return rows;
}

static inline pn_rows pn_rows_slice(pn_rows rows, size_t skip, size_t count) {
    if (rows.picks) return (pn_rows){rows.first, count, rows.picks + skip};
    return pn_rows_range(rows.first + skip, count);
}

/* Removes the rows below `end` from ascending `rest` and returns them; as a range, if they have no
 * gaps. */
static inline pn_rows pn_rows_cut(pn_rows *rest, uint64_t end) {
    size_t low = 0, high = rest->count;
    if (!rest->picks) low = high = pn_min(high, end - pn_min(end, rest->first));
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pn_rows_at(*rest, middle) < end) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    pn_rows head = pn_rows_slice(*rest, 0, low);
    *rest = pn_rows_slice(*rest, low, rest->count - low);
    if (low && pn_rows_end(head) - pn_rows_at(head, 0) == low)
        return pn_rows_range(pn_rows_at(head, 0), low);
    return head;
}

#endif
