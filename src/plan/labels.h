/* The labels by which the final step knows each split's output: SCAN_ID/INDEX. */
#ifndef PN_PLAN_LABELS_H
#define PN_PLAN_LABELS_H

#include "plan/plan.h"

/* `schema` with the label of a split. It shares all but its metadata. */
PN_STATUS pn_label_schema(const pennon_plan *plan, uint64_t split, const pn_field *schema,
                          pn_arena *arena, pn_field *out, pennon_error *error);

/* Sets *out, in the arena, to the input that holds each split's output, or to NULL where a partial
 * step has none. */
PN_STATUS pn_match_outputs(const pennon_plan *plan, struct ArrowArrayStream *inputs, size_t count,
                           const pennon_finish_options *options, pn_arena *arena,
                           struct ArrowArrayStream ***out, pennon_error *error);

#endif
