/* A set of physical rows of one fragment. It takes memory only while it has some and not others. */
#ifndef PN_INDEX_SCALAR_MARKS_H
#define PN_INDEX_SCALAR_MARKS_H

#include "table/snapshot.h"

typedef enum pn_marking { PN_NO_ROWS, PN_SOME_ROWS, PN_ALL_ROWS } pn_marking;

/* Starts as {0}. The functions that take `rows` are told how many the fragment has. */
typedef struct pn_marks {
    pn_marking extent;
    uint8_t *bits; /* with PN_SOME_ROWS, one for each row */
} pn_marks;

/* Also releases the bits. */
void pn_marks_reset(pn_marks *marks, pn_marking extent);

/* Makes it PN_SOME_ROWS, with the same members, so that its bits can be changed. */
PN_STATUS pn_marks_spell_out(pn_marks *marks, uint64_t rows, pennon_error *error);

/* Both leave `other` empty. */
void pn_marks_intersect(pn_marks *marks, pn_marks *other, uint64_t rows);
void pn_marks_unite(pn_marks *marks, pn_marks *other, uint64_t rows);

/* Removes the rows of `rest` up to the end of its first stretch with members, and returns that
 * stretch, which is empty if there is none. It starts with a member, and ends within `gap` rows of
 * one that no other follows within `gap` rows. */
pn_range pn_marks_next_stretch(const pn_marks *marks, pn_range *rest, uint64_t gap);

/* The rows from the first member to the last. */
pn_range pn_marks_hull(const pn_marks *marks, const pn_fragment *fragment);

#endif
