/* The new rows become a segment, which swallows the others from the smallest up for as long as the
 * next is not much larger than what it has gathered. So the sizes of an index's segments fall
 * geometrically, and a row is rewritten a few times in all. */
#include "write/index/update.h"

#include "base/wire/protobuf.h"
#include "base/wire/roaring.h"
#include "format/index.h"

enum { GROWTH = 4, SMALL_SEGMENT_ROWS = 100 * 1000 };

typedef struct planner {
    const pn_snapshot *table;
    const pn_index *index;
    const pn_index_builder *builder;
    uint8_t *unread, *covered; /* by the place of a fragment */
    uint8_t *kept;             /* by that of a segment in its index */
    uint64_t rows;             /* of the new segment */
    const pn_segment **merged;
    pn_old_segments old;
} planner;

static void find_unread(planner *self) {
    const pn_snapshot *table = self->table;
    const pn_index *index = self->index;
    for (size_t place = 0; place < table->fragment_count; place++) {
        bool is_covered = false;
        for (size_t i = 0; i < index->segment_count; i++)
            is_covered |= pn_bit(index->segments[i].covered, place);
        if (is_covered) continue;
        pn_bit_put(self->unread, place, true);
        pn_bit_put(self->covered, place, true);
        self->rows += pn_fragment_live_rows(&table->fragments[place]);
    }
}

typedef struct claim_check {
    const planner *plan;
    bool claims_unread;
} claim_check;

static pennon_status check_claims(void *user, uint32_t first, const uint8_t *bits,
                                  pennon_error *error) {
    (void)error;
    claim_check *check = user;
    const pn_snapshot *table = check->plan->table;
    for (size_t place = 0; place < table->fragment_count; place++) {
        const uint32_t offset = table->fragments[place].id - first;
        check->claims_unread |=
            offset < PN_ROARING_BLOCK && pn_bit(bits, offset) && pn_bit(check->plan->unread, place);
    }
    return PENNON_OK;
}

/* Whether the segment cannot stand beside the new one: it names rows in another way, or its entry
 * claims a fragment that we do not believe it to know. */
static pennon_status must_go(const planner *self, const pn_segment *segment, bool *out,
                             pennon_error *error) {
    claim_check check = {.plan = self};
    pn_cursor bitmap = pn_cursor_over(pn_proto_bytes(segment->entry, PN_INDEX_ENTRY_FRAGMENTS));
    PN_TRY(pn_roaring_walk(&bitmap, check_claims, &check, error));
    *out = check.claims_unread || (segment->stores_ids && !self->builder->prefers_ids);
    return PENNON_OK;
}

/* The rows of one that cannot be merged are read again. */
static void swallow(planner *self, size_t number, bool can_merge) {
    const pn_segment *segment = &self->index->segments[number];
    pn_bit_put(self->kept, number, false);
    pn_bitmap_or(self->covered, segment->covered, self->table->fragment_count);
    self->rows += segment->covered_rows;
    if (!can_merge) {
        pn_bitmap_or(self->unread, segment->covered, self->table->fragment_count);
    } else if (segment->covered_rows) {
        self->merged[self->old.count++] = segment;
    }
}

/* SIZE_MAX if there is none. */
static size_t smallest_of(const pn_index *index, const uint8_t *among) {
    size_t smallest = SIZE_MAX;
    for (size_t i = 0; i < index->segment_count; i++) {
        if (pn_bit(among, i) &&
            (smallest == SIZE_MAX ||
             index->segments[i].covered_rows < index->segments[smallest].covered_rows))
            smallest = i;
    }
    return smallest;
}

/* `open` has room for a bit for each segment. */
static pennon_status choose_segments(planner *self, uint8_t *open, pennon_error *error) {
    const pn_index *index = self->index;
    for (size_t i = 0; i < index->segment_count; i++) {
        const pn_segment *segment = &index->segments[i];
        bool goes, can_merge = true;
        PN_TRY(must_go(self, segment, &goes, error));
        if (self->builder->can_merge && segment != self->old.model && segment->covered_rows)
            PN_TRY(
                self->builder->can_merge(self->table, self->old.model, segment, &can_merge, error));
        pn_bit_put(self->kept, i, true);
        pn_bit_put(open, i, !goes && can_merge);
        if (goes) swallow(self, i, can_merge);
    }
    for (size_t next; (next = smallest_of(index, open)) != SIZE_MAX;) {
        if (index->segments[next].covered_rows > pn_max(self->rows * GROWTH, SMALL_SEGMENT_ROWS))
            break;
        pn_bit_put(open, next, false);
        swallow(self, next, true);
    }
    if (self->old.count) self->old.model = self->merged[0];
    return PENNON_OK;
}

/* The model is the last segment that has rows, or else the last. */
static pennon_status choose_model(planner *self, pennon_error *error) {
    const pn_index *index = self->index;
    self->old.model = &index->segments[index->segment_count - 1];
    for (size_t i = 0; i < index->segment_count; i++) {
        if (index->segments[i].covered_rows) self->old.model = &index->segments[i];
    }
    for (const pn_segment *one = index->segments; one < index->segments + index->segment_count;
         one++) {
        if (one->covered_rows || one->obstacle || one == self->old.model)
            PN_TRY(pn_segment_check_mergeable(self->table, self->old.list, index, one, error));
    }
    return PENNON_OK;
}

pennon_status pn_index_update(const pn_snapshot *table, const pn_index_list *list,
                              const pn_index *index, pn_index_progress *progress, pn_arena *arena,
                              pn_index_edit *out, const char **obstacle, pennon_error *error) {
    *obstacle = NULL;
    const size_t fragment_bytes = pn_bitmap_size(table->fragment_count);
    const size_t segment_bytes = pn_bitmap_size(index->segment_count);
    planner self = {.table = table,
                    .index = index,
                    .builder = pn_index_builder_of(index->kind),
                    .unread = PN_NEW(arena, uint8_t, fragment_bytes),
                    .covered = PN_NEW(arena, uint8_t, fragment_bytes),
                    .kept = PN_NEW(arena, uint8_t, segment_bytes),
                    .merged = PN_NEW(arena, const pn_segment *, index->segment_count)};
    uint8_t *open = PN_NEW(arena, uint8_t, segment_bytes);
    if (!self.unread || !self.covered || !self.kept || !self.merged || !open)
        return pn_out_of_memory(error);
    self.old = (pn_old_segments){.table = table, .list = list, .segments = self.merged};
    find_unread(&self);
    if (self.rows == 0) return PENNON_OK;

    const pennon_status status = choose_model(&self, error);
    if (status == PENNON_UNSUPPORTED) {
        *obstacle = pn_arena_strdup(arena, error->message);
        return *obstacle ? PENNON_OK : pn_out_of_memory(error);
    }
    PN_TRY(status);
    PN_TRY(choose_segments(&self, open, error));
    *out = (pn_index_edit){index->name, self.kept, .field_id = index->field_ids[0],
                           .covered = self.covered};
    const pn_segment_request request = {.table = table,
                                        .builder = self.builder,
                                        .name = index->name,
                                        .field_id = out->field_id,
                                        .covered = self.covered,
                                        .unread = self.unread,
                                        .old = &self.old,
                                        .progress = progress};
    return pn_segment_write(&request, &out->added, error);
}
