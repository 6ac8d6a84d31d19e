#include "write/maintenance/compaction_indexes.h"

#include "format/message.h"
#include "table/deletions.h"
#include "table/manifest.h"
#include "write/index/commit.h"
#include "write/index/text_remap.h"
#include "write/maintenance/compaction_plan.h"
#include "write/publish.h"

/* Positions count the physical rows of all the new fragments, one after another. */
typedef struct moved_fragment {
    uint64_t position;  /* of its first row that is kept */
    size_t first_new;   /* the new fragment that has that row */
    pn_deletions *gaps; /* its rows that are dropped; may be NULL */
} moved_fragment;

typedef struct follower {
    pn_rewrite *rewrite;
    pn_arena *arena;
    size_t moved_count;
    moved_fragment *moved; /* for each fragment from the first group's on */
    uint64_t *starts;      /* the position of each new fragment, and of their end */
    pn_snapshot *after;
} follower;

static void follow(const void *user, uint64_t *addresses, size_t count) {
    const follower *self = user;
    const pn_rewrite *rewrite = self->rewrite;
    const pn_fragment *old = NULL, *first = rewrite->groups->old;
    for (size_t i = 0; i < count; i++) {
        if (!old || old->id != addresses[i] >> 32)
            old = pn_snapshot_fragment(rewrite->before, addresses[i] >> 32);
        if (addresses[i] == PN_NO_ROW || !old || old < first) continue;
        const moved_fragment *moved = &self->moved[old - first];
        const uint64_t position =
            moved->position + pn_deletions_rank(moved->gaps, (uint32_t)addresses[i]);
        size_t at = moved->first_new;
        while (at + 1 < rewrite->new_count && self->starts[at + 1] <= position) at++;
        addresses[i] = (uint64_t)(rewrite->first_id + at) << 32 | (position - self->starts[at]);
    }
}

static pennon_status trace_group(follower *self, const pn_rewrite_group *group,
                                 pennon_error *error) {
    const pn_rewrite *rewrite = self->rewrite;
    size_t at = group->first_new;
    uint64_t position = self->starts[at];
    for (const pn_fragment *old = group->old; old < group->old + group->old_count; old++) {
        while (at + 1 < rewrite->new_count && self->starts[at + 1] <= position) at++;
        moved_fragment *moved = &self->moved[self->moved_count++];
        *moved = (moved_fragment){.position = position, .first_new = at};
        pn_traffic traffic = {0};
        if (!group->is_renumbered)
            PN_TRY(pn_deletions_load(rewrite->before, old, &traffic, &moved->gaps, error));
        position += pn_fragment_live_rows(old);
    }
    return PENNON_OK;
}

static pennon_status trace_moves(follower *self, pennon_error *error) {
    const pn_rewrite *rewrite = self->rewrite;
    self->moved = PN_NEW(self->arena, moved_fragment, rewrite->before->fragment_count);
    self->starts = PN_NEW(self->arena, uint64_t, rewrite->new_count + 1);
    if (!self->moved || !self->starts) return pn_out_of_memory(error);
    for (size_t i = 0; i < rewrite->new_count; i++)
        self->starts[i + 1] = self->starts[i] + rewrite->rows[i];
    for (size_t g = 0; g < rewrite->group_count; g++)
        PN_TRY(trace_group(self, &rewrite->groups[g], error));
    return PENNON_OK;
}

/* Its number tells readers that what is built from it has seen this compaction. */
static pennon_status foresee_table(follower *self, pennon_error *error) {
    const pn_snapshot *before = self->rewrite->before;
    const pn_branch branch = pn_branch_of(before);
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(before, &manifest, error));
    pn_manifest_draft draft = pn_manifest_draft_of(&manifest);
    draft.version = before->version + 1;
    draft.left_out = PN_BIT(PN_MANIFEST_FRAGMENTS);
    draft.transaction_file = "";
    (void)pn_put_rewritten_fragments(&draft.added, self->rewrite, before, &manifest);
    pn_buffer file = {0};
    pennon_status status = pn_manifest_write(&draft, &file, error);
    if (status == PENNON_OK)
        status = pn_snapshot_adopt(&branch, before->manifest_location, &file, &self->after, error);
    pn_buffer_release(&file);
    pn_manifest_draft_release(&draft);
    return status;
}

static pennon_status write_again(const pn_compacted *compacted, const pn_index *index,
                                 const pn_segment *segment, const uint8_t *covered,
                                 pn_new_segment *out, pennon_error *error) {
    return (pn_is_text_index(index) ? pn_text_segment_remap : pn_segment_remap)(
        compacted, index, segment, covered, out, error);
}

static pennon_status remap(follower *self, const pn_index *index, pn_rewritten_segment *segment,
                           pennon_error *error) {
    const pn_rewrite *rewrite = self->rewrite;
    if (!self->after) {
        PN_TRY(trace_moves(self, error));
        PN_TRY(foresee_table(self, error));
    }
    uint8_t *covered = PN_NEW(self->arena, uint8_t, pn_bitmap_size(self->after->fragment_count));
    if (!covered) return pn_out_of_memory(error);
    const size_t kept = (size_t)(rewrite->groups->old - rewrite->before->fragments);
    for (size_t i = 0; i < kept; i++) pn_bit_put(covered, i, pn_bit(segment->old->covered, i));
    for (size_t g = 0; g < rewrite->group_count; g++) {
        const pn_rewrite_group *group = &rewrite->groups[g];
        for (size_t i = 0; i < group->new_count; i++)
            pn_bit_put(covered, kept + group->first_new + i,
                       pn_segment_covers(segment->old, rewrite->before, group->old));
    }
    const pn_compacted compacted = {rewrite->before, rewrite->indexes, self->after, {follow, self}};
    return write_again(&compacted, index, segment->old, covered, &segment->remapped, error);
}

static bool covers_any_group(const pn_rewrite *rewrite, const pn_segment *segment) {
    for (size_t g = 0; g < rewrite->group_count; g++) {
        if (pn_segment_covers(segment, rewrite->before, rewrite->groups[g].old)) return true;
    }
    return false;
}

static pennon_status follow_index(follower *self, const pn_index *index, pennon_error *error) {
    pn_rewrite *rewrite = self->rewrite;
    for (const pn_segment *old = index->segments; old < index->segments + index->segment_count;
         old++) {
        const bool moves = covers_any_group(rewrite, old);
        const bool is_stale =
            pn_segment_is_stale(rewrite->before, index, old, rewrite->groups, rewrite->group_count);
        if (!moves && !is_stale) continue;
        pn_segment_fate fate;
        PN_TRY(pn_segment_find_fate(rewrite->before, rewrite->indexes, index, old, is_stale, &fate,
                                    error));
        if (!moves && fate != PN_SEGMENT_REMAPPED) continue;
        if (fate == PN_SEGMENT_HELD)
            return pn_conflict(error, "cannot compact: the index '%s' has changed", index->name);
        pn_rewritten_segment *segment = &rewrite->segments[rewrite->segment_count++];
        segment->old = old;
        if (fate == PN_SEGMENT_REMAPPED) PN_TRY(remap(self, index, segment, error));
    }
    return PENNON_OK;
}

static size_t count_segments(const pn_index_list *list) {
    size_t count = 0;
    for (size_t i = 0; list && i < list->count; i++) count += list->indexes[i].segment_count;
    return count;
}

pennon_status pn_compaction_follow_rows(pn_rewrite *rewrite, pn_arena *arena, pennon_error *error) {
    const pn_index_list *list = rewrite->indexes;
    if (!list) return PENNON_OK;
    rewrite->segments = PN_NEW(arena, pn_rewritten_segment, count_segments(list));
    if (!rewrite->segments) return pn_out_of_memory(error);

    follower self = {.rewrite = rewrite, .arena = arena};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; i < list->count && status == PENNON_OK; i++)
        status = follow_index(&self, &list->indexes[i], error);
    for (size_t i = 0; i < self.moved_count; i++) pn_deletions_release(self.moved[i].gaps);
    pn_snapshot_release(self.after);
    return status;
}

static void release_segment(const pn_snapshot *table, pn_new_segment *segment, bool discards) {
    static const uint8_t UNWRITTEN[PN_UUID_BYTES];
    if (discards && memcmp(segment->uuid, UNWRITTEN, sizeof UNWRITTEN) != 0)
        pn_new_segment_discard(table, segment);
    pn_new_segment_release(segment);
}

void pn_compaction_release_indexes(pn_rewrite *rewrite, bool discards) {
    for (size_t i = 0; i < rewrite->segment_count; i++)
        release_segment(rewrite->before, &rewrite->segments[i].remapped, discards);
}

static void stay(const void *user, uint64_t *addresses, size_t count) {
    (void)user, (void)addresses, (void)count;
}

/* Adds an edit for each segment that it writes again. */
static pennon_status purge_index(const pn_compacted *unmoved, const pn_index *index,
                                 pn_arena *arena, pn_index_edit *edits, size_t *count,
                                 pennon_error *error) {
    const pn_snapshot *table = unmoved->before;
    uint8_t *kept = PN_NEW(arena, uint8_t, pn_bitmap_size(index->segment_count));
    if (!kept) return pn_out_of_memory(error);
    for (size_t s = 0; s < index->segment_count; s++) {
        const pn_segment *old = &index->segments[s];
        pn_segment_fate fate = PN_SEGMENT_HELD;
        if (pn_segment_is_stale(table, index, old, NULL, 0))
            PN_TRY(pn_segment_find_fate(table, unmoved->list, index, old, true, &fate, error));
        pn_bit_put(kept, s, fate != PN_SEGMENT_REMAPPED);
        if (fate != PN_SEGMENT_REMAPPED) continue;
        pn_index_edit *edit = &edits[(*count)++];
        *edit = (pn_index_edit){index->name, kept, .field_id = index->field_ids[0],
                                .covered = old->covered};
        PN_TRY(write_again(unmoved, index, old, old->covered, &edit->added, error));
    }
    return PENNON_OK;
}

pennon_status pn_compaction_purge_indexes(const pn_target *target, pn_change change,
                                          pn_arena *arena, pennon_dataset **out,
                                          pennon_error *error) {
    pn_snapshot *table = target->base;
    pn_index_list *list;
    PN_TRY(pn_index_list_load(table, NULL, &list, error));
    const pn_compacted unmoved = {table, list, table, {.follow = stay}};
    pn_index_edit *edits = PN_NEW(arena, pn_index_edit, count_segments(list) + 1);
    size_t count = 0;
    pennon_status status = edits ? PENNON_OK : pn_out_of_memory(error);
    for (size_t i = 0; list && i < list->count && status == PENNON_OK; i++)
        status = purge_index(&unmoved, &list->indexes[i], arena, edits, &count, error);
    change.operation = &pn_create_index_operation;
    if (status == PENNON_OK && count) {
        status = pn_commit_index_edits(target, &change, edits, count, out, error);
    } else if (status == PENNON_OK && out) {
        status = pn_target_dataset(target, table, out, error);
    }
    for (size_t i = 0; i < count; i++)
        release_segment(table, &edits[i].added,
                        status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN);
    pn_index_list_release(list);
    return status;
}
