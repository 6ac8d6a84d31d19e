/* A set of physical rows of one fragment. It takes memory only while it has some and not others. */
#ifndef PN_INDEX_SCALAR_ROW_SET_H
#define PN_INDEX_SCALAR_ROW_SET_H

#include "table/snapshot.h"

typedef enum pn_row_set_extent { PN_NO_ROWS, PN_SOME_ROWS, PN_ALL_ROWS } pn_row_set_extent;

/* Starts as {0}. The functions that take `rows` are told how many the fragment has. */
typedef struct pn_row_set {
    pn_row_set_extent extent;
    uint8_t *bits; /* with PN_SOME_ROWS, one for each row */
} pn_row_set;

/* Also releases the bits. */
void pn_row_set_reset(pn_row_set *set, pn_row_set_extent extent);

/* Makes it PN_SOME_ROWS, with the same members, so that its bits can be changed. */
PN_STATUS pn_row_set_spell_out(pn_row_set *set, uint64_t rows, pennon_error *error);

/* Both leave `other` empty. */
void pn_row_set_intersect(pn_row_set *set, pn_row_set *other, uint64_t rows);
void pn_row_set_unite(pn_row_set *set, pn_row_set *other, uint64_t rows);

/* Removes the rows of `rest` up to the end of its first stretch with members, and returns that
 * stretch, which is empty if there is none. It starts with a member, and ends within `gap` rows of
 * one that no other follows within `gap` rows. */
pn_range pn_row_set_next_stretch(const pn_row_set *set, pn_range *rest, uint64_t gap);

/* The rows from the first member to the last. */
pn_range pn_row_set_hull(const pn_row_set *set, const pn_fragment *fragment);

#endif
