/* The forms in which a host engine can ask for its batches; see PENNON_LAYOUT_STRING_VIEWS. They
 * are the last step before an export, and nothing else takes an array or a type that has one:
 *
 *   form        type                        array
 *   views       a string with `size` 16     BYTES of width 16. `offsets` holds the views, which
 *                                           point into `values`, or else into those of `dictionary`
 *   codes       dictionary<int32, string>   DICTIONARY
 *   decimal64   a decimal with `size` 8     FIXED of width 8
 *
 * On the way there a column may be *coded*: a DICTIONARY array, whose type is not a dictionary,
 * over the dictionary of the page that it was read from. */
#ifndef PN_ARROW_LAYOUTS_H
#define PN_ARROW_LAYOUTS_H

#include "arrow/array.h"

enum { PN_VIEW_SIZE = 16 };

typedef uint64_t pn_layouts; /* PENNON_LAYOUT_ flags */

PN_STATUS pn_layouts_check(pn_layouts layouts, pennon_error *error);

/* Gives the fields below *schema their forms, in copies. */
PN_STATUS pn_lay_out_schema(pn_layouts layouts, pn_arena *arena, pn_field *schema,
                            pennon_error *error);

/* Does the costly part of pn_lay_out(), within the batch's quota. pn_array_bytes() still weighs the
 * batch afterwards. */
PN_STATUS pn_lay_out_ahead(pn_layouts layouts, const pn_type *columns, pn_array *batch,
                           pennon_error *error);

/* Gives a batch that has no quota its forms. `columns` are the types as they were. */
PN_STATUS pn_lay_out(pn_layouts layouts, const pn_type *columns, pn_array *batch,
                     pennon_error *error);

/* Whether a column's form is made faster from codes than from values. */
bool pn_layouts_take_codes(pn_layouts layouts, const pn_field *column);

/* Makes an empty array a coded one, of `count` checked codes. `validity` may be NULL. */
PN_STATUS pn_coded_column_fill(pn_array *column, pn_dictionary *dictionary, const uint32_t *codes,
                               const uint8_t *validity, size_t count, pennon_error *error);

/* Turns a coded column into its values. */
PN_STATUS pn_coded_column_expand(pn_array *column, pennon_error *error);

static inline bool pn_is_coded_column(const pn_array *column, const pn_field *field) {
    return column->layout == PN_LAYOUT_DICTIONARY && field->type.id != PN_DICTIONARY;
}

static inline bool pn_array_has_views(const pn_array *array) {
    return array->layout == PN_LAYOUT_BYTES && array->width == PN_VIEW_SIZE;
}

/* The size of every value of a BYTES array, as flags and codes have one, if that is at most `most`
 * and the offsets have 32 bits. Otherwise 0. */
size_t pn_array_common_size(const pn_array *array, size_t most);

/* From a BYTES array or a coded column. Fails with pn_batch_full beyond 2 GiB. */
PN_STATUS pn_array_to_views(pn_array *array, pennon_error *error);

/* Makes a BYTES array a coded column if its values are few and short, and else leaves it. */
PN_STATUS pn_array_try_codes(pn_array *array, pennon_error *error);

#endif
