#include "write/maintenance/compaction_plan.h"

#include "base/wire/protobuf.h"
#include "base/wire/roaring.h"
#include "format/index.h"
#include "index/trust.h"
#include "write/index/text_remap.h"

static bool lists_fragments(const pn_segment *segment) {
    return pn_proto_bytes(segment->entry, PN_INDEX_ENTRY_FRAGMENTS).size != 0;
}

/* The columns in its files that have been dropped or replaced. */
static size_t count_dead_columns(const pn_snapshot *table, const pn_fragment *fragment) {
    size_t count = 0;
    for (size_t i = 0; i < fragment->file_count; i++) {
        const pn_data_file *file = &fragment->files[i];
        for (size_t c = 0; c < file->field_count; c++)
            count += !pn_snapshot_field(table, file->field_ids[c]);
    }
    return count;
}

typedef struct loss_check {
    const pn_snapshot *table;
    bool has_lost;
} loss_check;

static pennon_status check_listed(void *user, uint32_t first, const uint8_t *bits,
                                  pennon_error *error) {
    (void)error;
    loss_check *check = user;
    for (size_t at = 0; !check->has_lost &&
                        (at = pn_bitmap_find(bits, at, PN_ROARING_BLOCK, true)) < PN_ROARING_BLOCK;
         at++)
        check->has_lost = !pn_snapshot_fragment(check->table, first + at);
    return PENNON_OK;
}

/* A fragment whose rows have all been deleted or updated leaves the table, but not the entry. */
static bool has_lost_fragment(const pn_snapshot *table, const pn_segment *segment) {
    loss_check check = {.table = table};
    pn_cursor bitmap = pn_cursor_over(pn_proto_bytes(segment->entry, PN_INDEX_ENTRY_FRAGMENTS));
    return pn_roaring_walk(&bitmap, check_listed, &check, NULL) == PENNON_OK && check.has_lost;
}

/* One whose column is updated in place leaves the entry, and only its files show that. */
static bool may_have_left(const pn_snapshot *table, const pn_index *index,
                          const pn_fragment *fragment) {
    const pn_field *column =
        index->field_count ? pn_snapshot_field(table, *index->field_ids) : NULL;
    return column && pn_column_is_in_later_file(fragment, column) &&
           count_dead_columns(table, fragment);
}

bool pn_segment_is_stale(const pn_snapshot *table, const pn_index *index, const pn_segment *segment,
                         const pn_rewrite_group *groups, size_t group_count) {
    for (const pn_rewrite_group *group = groups; group_count--; group++) {
        for (size_t i = 0; i < group->old_count && !group->is_renumbered; i++) {
            const pn_fragment *old = &group->old[i];
            if (pn_segment_covers(segment, table, old) ? old->deleted_rows != 0
                                                       : may_have_left(table, index, old))
                return true;
        }
    }
    return has_lost_fragment(table, segment);
}

/* A segment that we cannot write may still be swapped, if it is certain to store ids. */
pennon_status pn_segment_find_fate(const pn_snapshot *table, const pn_index_list *list,
                                   const pn_index *index, const pn_segment *segment, bool is_stale,
                                   pn_segment_fate *out, pennon_error *error) {
    *out = PN_SEGMENT_HELD;
    if (!lists_fragments(segment) || list->reuse.is_opaque) {
        (void)pn_unsupported(error, PENNON_REASON_ENCODING, "it does not say which rows it has");
        return PENNON_OK;
    }
    const bool is_text = pn_is_text_index(index);
    const bool stores_ids =
        is_text ? pn_text_segment_stores_ids(table, index, segment)
                : segment->stores_ids && !(segment->kind == PN_INDEX_VECTOR && segment->obstacle);
    if (stores_ids) *out = PN_SEGMENT_SWAPPED;
    if (stores_ids && !is_stale && (is_text || !segment->doubts)) return PENNON_OK;
    const pennon_status status =
        is_text ? pn_text_segment_check(table, index, segment, error)
                : pn_segment_check_mergeable(table, list, index, segment, error);
    if (status == PENNON_OK) *out = PN_SEGMENT_REMAPPED;
    return status == PENNON_UNSUPPORTED ? PENNON_OK : status;
}

typedef struct planner {
    const pn_snapshot *table;
    const pn_index_list *list;
    const pennon_compact_options *options;
    pn_buffer *groups;
} planner;

static bool has_too_many_deleted(const planner *self, const pn_fragment *fragment) {
    const double share = self->options->max_deleted;
    size_t columns = 0;
    for (size_t i = 0; i < fragment->file_count; i++) columns += fragment->files[i].field_count;
    return (double)fragment->deleted_rows > share * (double)fragment->rows ||
           (double)count_dead_columns(self->table, fragment) > share * (double)columns;
}

/* Two of these fit one file, so a row is rewritten only until its fragment is half full. */
static bool is_small(const planner *self, const pn_fragment *fragment) {
    uint64_t room = self->options->max_bytes_per_file / 2;
    for (size_t i = 0; i < fragment->file_count; i++) {
        if (fragment->files[i].size > room) return false;
        room -= fragment->files[i].size;
    }
    return pn_fragment_live_rows(fragment) <= self->options->max_rows_per_file / 2;
}

static bool is_candidate(const planner *self, size_t place) {
    const pn_fragment *fragment = &self->table->fragments[place];
    return is_small(self, fragment) || has_too_many_deleted(self, fragment);
}

/* A segment covers all of a fragment or none of it. */
static bool joins_previous(const planner *self, size_t place) {
    for (size_t i = 0; self->list && i < self->list->count; i++) {
        const pn_index *index = &self->list->indexes[i];
        for (size_t s = 0; s < index->segment_count; s++) {
            const uint8_t *covered = index->segments[s].covered;
            if (pn_bit(covered, place) != pn_bit(covered, place - 1)) return false;
        }
    }
    const pn_fragment *fragment = &self->table->fragments[place];
    return fragment[-1].id < fragment->id && is_candidate(self, place);
}

static pennon_status find_runs(const planner *self, pennon_error *error) {
    const pn_snapshot *table = self->table;
    for (size_t first = 0, end; first < table->fragment_count; first = end) {
        end = first + 1;
        if (!is_candidate(self, first)) continue;
        while (end < table->fragment_count && joins_previous(self, end)) end++;
        const pn_rewrite_group run = {.old = &table->fragments[first], .old_count = end - first};
        if (run.old_count > 1 || has_too_many_deleted(self, run.old))
            PN_TRY(pn_buffer_append(self->groups, &run, sizeof run, error));
    }
    return PENNON_OK;
}

/* How many of the groups would move rows of the segment. */
static size_t count_moving(const planner *self, const pn_segment *segment) {
    const pn_rewrite_group *groups = (const pn_rewrite_group *)self->groups->data;
    size_t end = self->table->fragment_count, count = 0;
    while (lists_fragments(segment) && end && !pn_bit(segment->covered, end - 1)) end--;
    while (count < self->groups->size / sizeof *groups &&
           groups[count].old < self->table->fragments + end)
        count++;
    return count;
}

/* Raises *held to the number of groups that the index rules out. */
static pennon_status respect_index(const planner *self, const pn_index *index, size_t *held,
                                   pennon_error *error) {
    bool is_told = false;
    for (size_t s = 0; s < index->segment_count; s++) {
        const size_t moving = count_moving(self, &index->segments[s]);
        if (moving == 0) continue;
        pn_segment_fate fate;
        PN_TRY(pn_segment_find_fate(self->table, self->list, index, &index->segments[s], false,
                                    &fate, error));
        if (fate != PN_SEGMENT_HELD) continue;
        *held = pn_max(*held, moving);
        if (!is_told && self->options->on_held)
            self->options->on_held(self->options->user, index->name, error->message);
        is_told = true;
    }
    return PENNON_OK;
}

static pennon_status warn_if_stale(const planner *self, const pn_index *index,
                                   pennon_error *error) {
    const pn_rewrite_group *groups = (const pn_rewrite_group *)self->groups->data;
    for (size_t s = 0; self->options->on_stale && s < index->segment_count; s++) {
        const pn_segment *segment = &index->segments[s];
        if (!pn_segment_is_stale(self->table, index, segment, groups,
                                 self->groups->size / sizeof *groups))
            continue;
        pn_segment_fate fate;
        PN_TRY(pn_segment_find_fate(self->table, self->list, index, segment, true, &fate, error));
        if (fate == PN_SEGMENT_REMAPPED) continue;
        self->options->on_stale(self->options->user, index->name, error->message);
        break;
    }
    return PENNON_OK;
}

pennon_status pn_compaction_plan(const pn_snapshot *table, const pn_index_list *list,
                                 const pennon_compact_options *options, pn_buffer *groups,
                                 pennon_error *error) {
    const planner self = {table, list, options, groups};
    PN_TRY(find_runs(&self, error));
    size_t held = 0;
    for (size_t i = 0; list && i < list->count; i++)
        PN_TRY(respect_index(&self, &list->indexes[i], &held, error));
    groups->size -= held * sizeof(pn_rewrite_group);
    if (held) memmove(groups->data, groups->data + held * sizeof(pn_rewrite_group), groups->size);
    for (size_t i = 0; list && i < list->count; i++)
        PN_TRY(warn_if_stale(&self, &list->indexes[i], error));
    return PENNON_OK;
}
