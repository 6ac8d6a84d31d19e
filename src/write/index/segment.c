#include "write/index/segment.h"

#include <stdlib.h>
#include <time.h>

#include "base/sort.h"
#include "base/wire/roaring.h"
#include "format/flags.h"
#include "format/index.h"
#include "index/file.h"
#include "runtime/parallel.h"
#include "storage/write.h"
#include "table/column_path.h"
#include "write/index/rows.h"

static bool has_bit(const uint8_t *bits, size_t place) { return !bits || pn_bit(bits, place); }

static const char *directory_of(const pn_snapshot *table, const pn_new_segment *segment,
                                pn_arena *arena) {
    return pn_arena_format(arena, "%s/_indices/%s", table->directory,
                           pn_uuid_print(segment->uuid).text);
}

pennon_status pn_put_index_coverage(pn_proto_writer *entry, uint32_t *ids, size_t count,
                                    pennon_error *error) {
    if (count) qsort(ids, count, sizeof *ids, pn_compare_u32);
    pn_buffer bitmap = {0};
    const pennon_status status = pn_roaring_write_list(ids, count, &bitmap, error);
    pn_proto_put_bytes(entry, PN_INDEX_ENTRY_FRAGMENTS, pn_buffer_bytes(&bitmap));
    pn_buffer_release(&bitmap);
    return status;
}

static pennon_status put_coverage(pn_index_build *build, pn_proto_writer *entry,
                                  pennon_error *error) {
    const pn_snapshot *table = build->table;
    uint32_t *ids = PN_NEW(&build->arena, uint32_t, table->fragment_count);
    if (!ids) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t place = 0; place < table->fragment_count; place++) {
        if (has_bit(build->covered, place)) ids[count++] = table->fragments[place].id;
    }
    return pn_put_index_coverage(entry, ids, count, error);
}

static uint64_t now_ms(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static pennon_status write_entry(pn_index_build *build, const char *name, pn_new_segment *out,
                                 pennon_error *error) {
    pn_proto_writer *entry = &out->entry;
    size_t begun = pn_proto_begin(entry, PN_INDEX_ENTRY_UUID);
    pn_proto_put_bytes(entry, PN_INDEX_UUID_BYTES, (pn_bytes){out->uuid, PN_UUID_BYTES});
    pn_proto_end(entry, begun);
    begun = pn_proto_begin(entry, PN_INDEX_ENTRY_FIELDS);
    pn_proto_put_varint(entry, (uint64_t)build->column.id);
    pn_proto_end(entry, begun);
    pn_proto_put_text(entry, PN_INDEX_ENTRY_NAME, name);
    pn_proto_put_uint(entry, PN_INDEX_ENTRY_READ_VERSION, build->table->version);
    PN_TRY(put_coverage(build, entry, error));
    begun = pn_proto_begin(entry, PN_INDEX_ENTRY_DETAILS);
    pn_proto_put_text(entry, PN_INDEX_DETAILS_TYPE, build->builder->details_type);
    if (build->details.bytes.size)
        pn_proto_put_bytes(entry, PN_INDEX_DETAILS_MESSAGE, pn_buffer_bytes(&build->details.bytes));
    pn_proto_end(entry, begun);
    pn_proto_put_uint(entry, PN_INDEX_ENTRY_VERSION, build->version);
    pn_proto_put_uint(entry, PN_INDEX_ENTRY_CREATED_MS, now_ms());
    pn_proto_put_raw(entry, pn_buffer_bytes(&build->files.bytes));
    pn_proto_put_text(entry, PN_INDEX_ENTRY_BY_PENNON, "");
    PN_TRY(pn_proto_check(&build->details, error));
    return pn_proto_check(entry, error);
}

/* Older writers would take the addresses of these kinds for stable ids. */
static uint64_t writer_flags_of(const pn_index_build *build) {
    const bool once_stored_ids = build->builder->kind != PN_INDEX_ZONEMAP;
    return build->table->has_stable_row_ids && once_stored_ids && !build->stores_ids
               ? PN_FLAG_ADDRESS_INDEXES
               : 0;
}

static pennon_status choose_rows(pn_index_build *build, const uint8_t *read, pennon_error *error) {
    const pn_snapshot *table = build->table;
    const pn_fragment **fragments =
        PN_NEW(&build->arena, const pn_fragment *, table->fragment_count);
    if (!fragments) return pn_out_of_memory(error);
    build->fragments = fragments;
    for (size_t place = 0; place < table->fragment_count; place++) {
        if (!has_bit(read, place) || !has_bit(build->covered, place)) continue;
        fragments[build->fragment_count++] = &table->fragments[place];
        build->rows += pn_fragment_live_rows(&table->fragments[place]);
    }
    return PENNON_OK;
}

static pennon_status write_segment(const pn_segment_request *request, pn_index_build *build,
                                   pn_new_segment *out, pennon_error *error) {
    const pn_index_builder *builder = request->builder;
    const bool merges = request->old && builder->merge;
    build->directory = directory_of(build->table, out, &build->arena);
    if (!build->directory) return pn_out_of_memory(error);
    PN_TRY(choose_rows(build, merges ? request->unread : NULL, error));
    PN_TRY(merges ? builder->merge(build, request->old, error) : builder->build(build, error));
    out->writer_flags = writer_flags_of(build);
    return write_entry(build, request->name, out, error);
}

pennon_status pn_segment_write(const pn_segment_request *request, pn_new_segment *out,
                               pennon_error *error) {
    const pn_snapshot *table = request->table;
    PN_TRY(pn_uuid_generate(out->uuid, error));
    pn_index_build build = {
        .builder = request->builder,
        .table = table,
        .column = pn_index_column(table, request->field_id),
        .stores_ids =
            request->keeps_ids || (request->builder->prefers_ids && table->has_stable_row_ids),
        .setting_count = request->setting_count,
        .settings = request->settings,
        .progress = request->progress,
        .workers = pn_min(table->context->threads, PN_MOST_INDEX_WORKERS),
        .old = request->old,
        .covered = request->covered,
    };
    request->progress->index = request->name;
    const pennon_status status = write_segment(request, &build, out, error);
    request->progress->stage = NULL;
    if (status != PENNON_OK) pn_new_segment_discard(table, out);
    pn_buffer_release(&build.details.bytes);
    pn_buffer_release(&build.files.bytes);
    pn_arena_release(&build.arena);
    return pn_error_add_context(error, status, "building the index '%s'", request->name);
}

static bool lies_in_list(const pn_snapshot *table, int32_t field_id) {
    pn_column_path path = {0};
    (void)pn_column_find_id(&table->schema, field_id, &path);
    for (size_t i = 0; i + 1 < path.depth; i++) {
        if (path.fields[i]->type.id != PN_STRUCT) return true;
    }
    return false;
}

#define unmergeable(error, ...) pn_unsupported(error, PENNON_REASON_ENCODING, __VA_ARGS__)

pennon_status pn_segment_check_mergeable(const pn_snapshot *table, const pn_index_list *list,
                                         const pn_index *index, const pn_segment *segment,
                                         pennon_error *error) {
    (void)list;
    const pn_index_builder *builder = pn_index_builder_of(segment->kind);
    if (!builder) return unmergeable(error, "Pennon builds no %s index", index->type);
    if (segment->obstacle) return unmergeable(error, "%s", segment->obstacle);
    if (lies_in_list(table, index->field_ids[0]))
        return unmergeable(error, "its column lies in a list");
    /* A new entry would hide the doubt. */
    if (builder->merge && segment->doubts)
        return unmergeable(error, "the release of Lance that last changed it may have left it "
                                  "with faults; build it again");
    if (builder->can_index && !builder->can_index(pn_snapshot_field(table, index->field_ids[0])))
        return unmergeable(error, "Pennon builds no %s index on a column of this type",
                           index->type);
    if (!builder->can_merge) return PENNON_OK;
    bool can = false;
    pennon_error failure;
    const pennon_status status = builder->can_merge(table, segment, segment, &can, &failure);
    if (pn_is_index_trouble(status)) return unmergeable(error, "%s", failure.message);
    if (status != PENNON_OK) return pn_fail(error, status, "%s", failure.message);
    return can ? PENNON_OK : unmergeable(error, "Pennon does not write its layout");
}

pennon_status pn_segment_remap(const pn_compacted *compacted, const pn_index *index,
                               const pn_segment *segment, const uint8_t *covered,
                               pn_new_segment *out, pennon_error *error) {
    uint8_t *none = pn_calloc(pn_bitmap_size(compacted->after->fragment_count), 1);
    if (!none) return pn_out_of_memory(error);
    pn_index_progress unwatched = {0};
    const pn_old_segments old = {compacted->before, compacted->list,  segment, 1,
                                 &segment,          &compacted->moves};
    const pn_segment_request request = {.table = compacted->after,
                                        .builder = pn_index_builder_of(segment->kind),
                                        .name = index->name,
                                        .field_id = index->field_ids[0],
                                        .covered = covered,
                                        .unread = none,
                                        .old = &old,
                                        .keeps_ids = segment->stores_ids,
                                        .progress = &unwatched};
    const pennon_status status = pn_segment_write(&request, out, error);
    pn_free(none);
    return status;
}

/* Turns the addresses of rows into their names, or into PN_NO_ROW outside the new segment. */
static void keep_covered(const pn_index_build *build, const uint64_t *addresses, uint64_t *names,
                         size_t count) {
    const pn_snapshot *table = build->table;
    const pn_fragment *fragment = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!fragment || fragment->id != addresses[i] >> 32)
            fragment = pn_snapshot_fragment(table, addresses[i] >> 32);
        if (!fragment || !has_bit(build->covered, (size_t)(fragment - table->fragments))) {
            names[i] = PN_NO_ROW;
        } else if (!build->stores_ids) {
            names[i] = addresses[i];
        }
    }
}

pennon_status pn_old_segments_rename(const pn_index_build *build, const pn_old_segments *old,
                                     const pn_segment *segment, uint64_t *names, size_t count,
                                     pennon_error *error) {
    assert(segment->stores_ids || !build->stores_ids);
    pn_address *rows = pn_calloc(count, sizeof *rows);
    uint64_t *addresses = pn_calloc(count, sizeof *addresses);
    pn_traffic traffic = {0};
    pennon_status status =
        rows && addresses
            ? pn_segment_locate(old->table, old->list, segment, names, count, &traffic, rows, error)
            : pn_out_of_memory(error);
    if (status == PENNON_OK) {
        for (size_t i = 0; i < count; i++)
            addresses[i] =
                rows[i].fragment ? (uint64_t)rows[i].fragment->id << 32 | rows[i].row : PN_NO_ROW;
        if (old->moves) old->moves->follow(old->moves->user, addresses, count);
        keep_covered(build, addresses, names, count);
    }
    pn_free(rows);
    pn_free(addresses);
    return status;
}

void pn_new_segment_discard(const pn_snapshot *table, const pn_new_segment *segment) {
    pn_arena scratch = {0};
    const char *directory = directory_of(table, segment, &scratch);
    pennon_error ignored;
    pn_cleanup_scope scope;
    pn_cleanup_scope_begin(&scope);
    if (directory) (void)!pn_store_delete_tree(table->store, directory, &ignored);
    pn_cleanup_scope_end(&scope);
    pn_arena_release(&scratch);
}

void pn_new_segment_release(pn_new_segment *segment) { pn_buffer_release(&segment->entry.bytes); }
