#include "index/text/contents.h"

#include "base/hash.h"
#include "index/text/prefetch.h"

enum { FIRST_VERSION_WITHOUT_REPEATS = 2 };

/* `seen` has a bitmap for each fragment, or NULL. */
static pennon_status mark_rows(const pn_snapshot *snapshot, const pn_documents *documents,
                               pn_arena *scratch, uint8_t **seen, bool *has_repeats,
                               pennon_error *error) {
    for (size_t i = 0; i < documents->count; i++) {
        const uint64_t place = documents->places[i];
        if (place == PN_NO_PLACE) continue;
        uint8_t **bits = &seen[place >> 32];
        if (!*bits)
            *bits =
                PN_NEW(scratch, uint8_t, pn_bitmap_size(pn_place_fragment(snapshot, place)->rows));
        if (!*bits) return pn_out_of_memory(error);
        *has_repeats |= pn_bit(*bits, (uint32_t)place);
        pn_bit_put(*bits, (uint32_t)place, true);
    }
    return PENNON_OK;
}

static pennon_status find_repeats(const pn_snapshot *snapshot, pn_segment_reader *self,
                                  pennon_error *error) {
    pn_arena scratch = {0};
    uint8_t **seen = PN_NEW(&scratch, uint8_t *, snapshot->fragment_count);
    pennon_status status = seen ? PENNON_OK : pn_out_of_memory(error);
    for (size_t i = 0; status == PENNON_OK && i < self->count; i++) {
        const pn_documents *documents;
        status = pn_partition_load_rows(&self->partitions[i], &documents, error);
        pn_partition_pause(&self->partitions[i]);
        if (status == PENNON_OK)
            status = mark_rows(snapshot, documents, &scratch, seen, &self->contents->repeats_rows,
                               error);
    }
    pn_arena_release(&scratch);
    return status;
}

/* Later releases keep an index's version when they add to it. With stable ids, the document of a
 * deleted row may stand for the row that replaced it. */
static bool may_repeat_rows(const pn_text_segment *source, const pn_text_contents *contents) {
    const pn_segment *segment = source->segment;
    if (source->outline->is_ours) return false;
    return segment->version < FIRST_VERSION_WITHOUT_REPEATS ||
           source->outline->settings.generation == PN_LANCE_0 ||
           contents->documents >
               (segment->stores_ids ? segment->covered_rows : segment->covered_physical_rows);
}

/* It stays the same while only other rows change. */
static uint64_t hash_rows(const pn_text_segment *source) {
    uint64_t hash = 0;
    for (size_t i = 0; i < source->snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &source->snapshot->fragments[i];
        if (!pn_bit(source->segment->covered, i)) continue;
        const pn_deletion_source *gone = fragment->deletions;
        const pn_bytes parts[] = {
            pn_bytes_of(fragment->file_count ? fragment->files[fragment->file_count - 1].location
                                             : ""),
            !gone            ? pn_bytes_of("")
            : gone->location ? pn_bytes_of(gone->location)
                             : gone->bitmap};
        for (size_t p = 0; p < PN_COUNT(parts); p++)
            hash = pn_hash(parts[p].data, parts[p].size, hash + 1);
    }
    return hash;
}

static pennon_status describe(const pn_text_segment *source, pn_segment_reader *self,
                              pennon_error *error) {
    pn_text_contents *out = self->contents;
    const uint64_t basis = hash_rows(source);
    for (size_t i = 0; i < self->count; i++) {
        out->partitions[i].number = source->outline->partitions[i];
        out->partitions[i].basis = basis;
    }
    PN_TRY(pn_segment_prefetch_files(self, error));
    for (size_t i = 0; i < self->count; i++) {
        PN_TRY(pn_partition_describe(&self->partitions[i], error));
        pn_partition_pause(&self->partitions[i]);
        out->documents += out->partitions[i].document_count;
        out->tokens += out->partitions[i].total_length;
    }
    PN_TRY(pn_segment_prefetch_columns(self, error));
    return may_repeat_rows(source, out) ? find_repeats(source->snapshot, self, error) : PENNON_OK;
}

static void destroy(pn_cached *item) { pn_free(item); }

pennon_status pn_segment_reader_open(const pn_text_segment *source, pn_workspace *work,
                                     pn_segment_reader *out, pennon_error *error) {
    const pn_snapshot *snapshot = source->snapshot;
    const size_t count = source->outline->partition_count;
    const size_t size = sizeof(pn_text_contents) + count * sizeof(pn_text_partition);
    const pn_cache_key key = {pn_segment_identity(snapshot, source->segment),
                              PN_CACHE_TEXT_CONTENTS, snapshot->identity, source->segment->number};
    *out = (pn_segment_reader){(pn_text_contents *)pn_cache_find(snapshot->cache, key),
                               .partitions = pn_calloc(count, sizeof *out->partitions)};
    const bool is_new = !out->contents;
    if (is_new) out->contents = pn_calloc(1, size);
    if (is_new && out->contents) pn_cached_init(&out->contents->cached, size, destroy);
    if (!out->contents || !out->partitions) return pn_out_of_memory(error);
    for (; out->count < count; out->count++)
        out->partitions[out->count] =
            (pn_partition_reader){source, &out->contents->partitions[out->count], .work = work};
    if (!is_new) return pn_segment_prefetch_columns(out, error);
    PN_TRY(describe(source, out, error));
    pn_cache_add(snapshot->cache, key, &out->contents->cached);
    return PENNON_OK;
}

void pn_segment_reader_close(pn_segment_reader *reader) {
    for (size_t i = 0; i < reader->count; i++) pn_partition_reader_close(&reader->partitions[i]);
    pn_free(reader->partitions);
    pn_cached_release((pn_cached *)reader->contents);
    *reader = (pn_segment_reader){0};
}
