#include "write/maintenance/compaction_plan.h"

#include "base/wire/protobuf.h"
#include "format/index.h"
#include "write/index/text_remap.h"

static bool lists_fragments(const pn_segment *segment) {
    return pn_proto_bytes(segment->entry, PN_INDEX_ENTRY_FRAGMENTS).size != 0;
}

/* A segment that we cannot write may still be swapped, if it is certain to store ids. */
pennon_status pn_segment_find_fate(const pn_snapshot *table, const pn_index_list *list,
                                   const pn_index *index, const pn_segment *segment,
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
    if (stores_ids && (is_text || !segment->doubts)) return PENNON_OK;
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
    return (double)fragment->deleted_rows > self->options->max_deleted * (double)fragment->rows;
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
        PN_TRY(pn_segment_find_fate(self->table, self->list, index, &index->segments[s], &fate,
                                    error));
        if (fate != PN_SEGMENT_HELD) continue;
        *held = pn_max(*held, moving);
        if (!is_told && self->options->on_held)
            self->options->on_held(self->options->user, index->name, error->message);
        is_told = true;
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
    if (held == 0) return PENNON_OK;
    groups->size -= held * sizeof(pn_rewrite_group);
    memmove(groups->data, groups->data + held * sizeof(pn_rewrite_group), groups->size);
    return PENNON_OK;
}
