#include "index/list.h"

#include <stdlib.h>
#include <strings.h>

#include "base/hash.h"
#include "base/utf8.h"
#include "base/wire/protobuf.h"
#include "format/index.h"
#include "index/coverage.h"
#include "index/trust.h"
#include "table/files.h"
#include "table/manifest.h"
#include "table/mem_wal.h"
#include "table/row_ids.h"
#include "table/selector.h"

#define NEVER UINT64_MAX

static const struct {
    const char *details; /* the type name, without its package and "IndexDetails" */
    const char *type;
    uint64_t newest;         /* version that we read */
    uint64_t addresses_from; /* the version from which it ignores stable row ids */
} KINDS[] = {
    [PN_INDEX_VECTOR] = {"Vector", "VECTOR", 2, NEVER},
    [PN_INDEX_INVERTED] = {"Inverted", "INVERTED", 3, 4},
    [PN_INDEX_BTREE] = {"BTree", "BTREE", 1, 1},
    [PN_INDEX_BITMAP] = {"Bitmap", "BITMAP", 1, 1},
    [PN_INDEX_LABEL_LIST] = {"LabelList", "LABEL_LIST", 2, 2},
    [PN_INDEX_BLOOM_FILTER] = {"BloomFilter", "BLOOMFILTER", 0, 0},
    [PN_INDEX_NGRAM] = {"NGram", "NGRAM", 1, 1},
    [PN_INDEX_ZONEMAP] = {"ZoneMap", "ZONEMAP", 1, 0},
};

typedef struct entry {
    pn_bytes message;
    pn_proto_field at[PN_INDEX_ENTRY_FILES + 1];
    const char *name, *type;
} entry;

typedef struct parser {
    const pn_snapshot *snapshot;
    pn_index_list *list;
    pn_coverage coverage;
    size_t count;
    entry *entries;
} parser;

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "an entry is malformed");
}

static bool is_text(pn_bytes text) {
    return text.size == 0 || (pn_is_utf8(text) && !memchr(text.data, 0, text.size));
}

/* "/lance.table.BTreeIndexDetails" is a BTREE. */
static pennon_status read_kind(pn_arena *arena, entry *stored, pn_segment *out,
                               pennon_error *error) {
    pn_proto_field any[PN_INDEX_DETAILS_MESSAGE + 1];
    if (!pn_proto_fields(stored->at[PN_INDEX_ENTRY_DETAILS].bytes, any, PN_COUNT(any)) ||
        !is_text(any[PN_INDEX_DETAILS_TYPE].bytes))
        return malformed(error);
    out->details = any[PN_INDEX_DETAILS_MESSAGE].bytes;
    char *type = pn_arena_copy(arena, any[PN_INDEX_DETAILS_TYPE].bytes.data,
                               any[PN_INDEX_DETAILS_TYPE].bytes.size);
    if (!type) return pn_out_of_memory(error);
    if (strrchr(type, '.')) type = strrchr(type, '.') + 1;
    for (char *letter = type; *letter; letter++) {
        if (*letter >= 'a' && *letter <= 'z') *letter = (char)(*letter - 'a' + 'A');
    }
    char *suffix = strstr(type, "INDEXDETAILS");
    if (suffix) *suffix = 0;
    stored->type = *type ? type : "UNKNOWN";
    for (size_t kind = PN_INDEX_VECTOR; kind < PN_COUNT(KINDS); kind++) {
        if (strcasecmp(type, KINDS[kind].details) != 0) continue;
        out->kind = (pn_index_kind)kind;
        stored->type = KINDS[kind].type;
    }
    return PENNON_OK;
}

static pennon_status read_place(const parser *in, const entry *stored, pn_segment *out,
                                pennon_error *error) {
    const pn_bytes uuid =
        pn_proto_bytes(stored->at[PN_INDEX_ENTRY_UUID].bytes, PN_INDEX_UUID_BYTES);
    if (uuid.size != PN_UUID_BYTES) return malformed(error);
    const pn_base own = {.is_table = true, .location = in->snapshot->directory};
    const pn_base *base =
        stored->at[PN_INDEX_ENTRY_BASE].number
            ? pn_snapshot_base(in->snapshot, stored->at[PN_INDEX_ENTRY_BASE].value)
            : &own;
    if (!base)
        return pn_corrupt(error, "there is no base path %" PRIu64,
                          stored->at[PN_INDEX_ENTRY_BASE].value);
    pn_arena *arena = &in->list->arena;
    out->uuid = pn_arena_strdup(arena, pn_uuid_print(uuid.data).text);
    if (out->uuid)
        out->directory = pn_arena_format(arena, "%s/%s%s", base->location,
                                         base->is_table ? "_indices/" : "", out->uuid);
    return out->directory ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status read_segment(const parser *in, entry *stored, pn_segment *out,
                                  pennon_error *error) {
    out->entry = stored->message;
    out->version = stored->at[PN_INDEX_ENTRY_VERSION].value;
    PN_TRY(read_kind(&in->list->arena, stored, out, error));
    out->stores_ids =
        in->snapshot->has_stable_row_ids && out->version < KINDS[out->kind].addresses_from;
    return read_place(in, stored, out, error);
}

static const char *find_obstacle(const parser *in, const pn_index *index, const entry *stored,
                                 const pn_segment *segment) {
    pn_cursor field = pn_cursor_over(stored->at[PN_INDEX_ENTRY_FIELDS].varints);
    if (segment->kind == PN_INDEX_OTHER) return "this kind of index is not read";
    if (segment->version > KINDS[segment->kind].newest) return "its version is too new";
    if (pn_proto_count_varints(stored->message, PN_INDEX_ENTRY_FIELDS) != 1)
        return "it is not on one column";
    if (segment->kind != index->kind || index->field_count != 1 ||
        (int32_t)pn_cursor_varint(&field) != index->field_ids[0])
        return "its segments disagree on what they index";
    if (!pn_snapshot_field(in->snapshot, index->field_ids[0])) return "its column is gone";
    if (segment->stores_ids && segment->kind != PN_INDEX_VECTOR &&
        !pn_child_by_id(&in->snapshot->schema, index->field_ids[0], 0) &&
        !pn_proto_count(stored->message, PN_INDEX_ENTRY_BY_PENNON))
        return "its writer did not follow updates to a nested field";
    if (!stored->at[PN_INDEX_ENTRY_FRAGMENTS].bytes.size)
        return "it does not say which fragments it covers";
    return in->list->reuse.is_opaque ? "rows have moved in a way that is not read" : NULL;
}

static pennon_status read_fields(pn_arena *arena, pn_bytes message, pn_index *out,
                                 pennon_error *error) {
    size_t most = pn_proto_count_varints(message, PN_INDEX_ENTRY_FIELDS);
    int32_t *ids = PN_NEW(arena, int32_t, most);
    if (!ids) return pn_out_of_memory(error);
    out->field_ids = ids;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        pn_cursor values = pn_cursor_over(field.varints);
        while (field.number == PN_INDEX_ENTRY_FIELDS && values.left && out->field_count < most)
            ids[out->field_count++] = (int32_t)pn_cursor_varint(&values);
        if (values.overrun) return malformed(error);
    }
    return PENNON_OK;
}

static uint64_t hash_reading(const pn_snapshot *snapshot, const pn_index *index,
                             const pn_segment *segment) {
    const uint64_t hash = pn_hash(segment->details.data, segment->details.size,
                                  segment->version << 8 | segment->kind);
    if (segment->obstacle) return pn_hash(segment->obstacle, strlen(segment->obstacle), hash);
    const pn_type *type = &pn_snapshot_field(snapshot, index->field_ids[0])->type;
    return pn_hash(pn_type_name(type).text, strlen(pn_type_name(type).text), ~hash);
}

/* From the entries that start at `first` and have its name. */
static pennon_status read_index(parser *in, size_t first, pn_index *out, pennon_error *error) {
    entry *entries = in->entries + first;
    size_t count = 1;
    while (first + count < in->count && strcmp(entries[count].name, entries->name) == 0) count++;
    pn_segment *segments = PN_NEW(&in->list->arena, pn_segment, count);
    if (!segments) return pn_out_of_memory(error);
    *out = (pn_index){.name = entries->name, .segment_count = count, .segments = segments};
    PN_TRY(read_fields(&in->list->arena, entries->message, out, error));
    for (size_t i = 0; i < count; i++) {
        segments[i].number = first + i;
        PN_TRY(read_segment(in, &entries[i], &segments[i], error));
        out->kind = segments->kind;
        out->type = entries->type;
        segments[i].obstacle = find_obstacle(in, out, &entries[i], &segments[i]);
        PN_TRY(pn_coverage_read(&in->coverage, entries[i].at[PN_INDEX_ENTRY_FRAGMENTS].bytes,
                                &in->list->arena, &segments[i], error));
        segments[i].reading = hash_reading(in->snapshot, out, &segments[i]);
        if (!segments[i].obstacle)
            pn_trust_assess(in->snapshot, &in->list->reuse,
                            pn_snapshot_field(in->snapshot, out->field_ids[0]),
                            entries[i].at[PN_INDEX_ENTRY_READ_VERSION].value,
                            entries[i].at[PN_INDEX_ENTRY_CREATED_MS].value, &segments[i]);
    }
    pn_coverage_settle(&in->coverage, segments, count);
    return PENNON_OK;
}

static pennon_status read_entries(parser *in, pn_bytes section, pn_traffic *traffic,
                                  pennon_error *error) {
    pn_cursor entries = pn_cursor_over(section);
    for (pn_proto_field field; pn_proto_next(&entries, &field);) {
        if (field.number != PN_INDEX_SECTION_ENTRIES) continue;
        entry *stored = &in->entries[in->count];
        stored->message = field.bytes;
        if (!pn_proto_fields(field.bytes, stored->at, PN_COUNT(stored->at)))
            return malformed(error);
        pn_bytes name = stored->at[PN_INDEX_ENTRY_NAME].bytes;
        if (!is_text(name)) return malformed(error);
        stored->name = pn_arena_copy(&in->list->arena, name.data, name.size);
        if (!stored->name) return pn_out_of_memory(error);
        if (strcmp(stored->name, "__lance_frag_reuse") == 0) {
            pn_segment segment = {0};
            PN_TRY(read_segment(in, stored, &segment, error));
            PN_TRY(pn_reuse_read(in->snapshot, segment.directory, segment.details, traffic,
                                 &in->list->reuse, error));
        } else if (strcmp(stored->name, PN_MEM_WAL_INDEX) != 0) {
            in->count++;
        }
    }
    return entries.overrun ? malformed(error) : PENNON_OK;
}

static int compare_entries(const void *a, const void *b) {
    const entry *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order
                 : (left->message.data > right->message.data) -
                       (left->message.data < right->message.data);
}

static pennon_status parse(parser *in, pn_traffic *traffic, pennon_error *error) {
    pn_index_list *list = in->list;
    pn_bytes section;
    if (!pn_manifest_index_section(in->snapshot, &section))
        return pn_corrupt(error, "they lie outside the manifest");
    section.data = (const uint8_t *)pn_arena_copy(&list->arena, section.data, section.size);
    if (!section.data) return pn_out_of_memory(error);
    in->entries = pn_calloc(pn_proto_count(section, PN_INDEX_SECTION_ENTRIES), sizeof *in->entries);
    if (!in->entries) return pn_out_of_memory(error);
    PN_TRY(read_entries(in, section, traffic, error));
    qsort(in->entries, in->count, sizeof *in->entries, compare_entries);

    PN_TRY(pn_coverage_init(&in->coverage, in->snapshot, &list->reuse, error));
    pn_index *indexes = PN_NEW(&list->arena, pn_index, in->count);
    if (!indexes) return pn_out_of_memory(error);
    list->indexes = indexes;
    for (size_t first = 0; first < in->count; first += indexes[list->count++].segment_count)
        PN_TRY(read_index(in, first, &indexes[list->count], error));
    return PENNON_OK;
}

static void destroy(pn_cached *item) {
    pn_index_list *list = (pn_index_list *)item;
    pn_reuse_release(&list->reuse);
    pn_arena_release(&list->arena);
    pn_free(list);
}

pennon_status pn_index_list_load(const pn_snapshot *snapshot, pn_traffic *traffic,
                                 pn_index_list **out, pennon_error *error) {
    *out = NULL;
    if (!snapshot->has_indexes) return PENNON_OK;
    const pn_cache_key key = {.source = snapshot->identity, .kind = PN_CACHE_INDEX_LIST};
    *out = (pn_index_list *)pn_cache_find(snapshot->cache, key);
    if (*out) return PENNON_OK;

    pn_index_list *list = pn_calloc(1, sizeof *list);
    if (!list) return pn_out_of_memory(error);
    parser in = {.snapshot = snapshot, .list = list};
    pennon_status status = parse(&in, traffic, error);
    pn_coverage_release(&in.coverage);
    pn_free(in.entries);
    if (status != PENNON_OK) {
        destroy(&list->cached);
        return pn_error_add_context(error, status, "the indexes of version %" PRIu64,
                                    snapshot->version);
    }
    pn_cached_init(&list->cached, list->arena.size + list->reuse.moves.capacity, destroy);
    pn_cache_add(snapshot->cache, key, &list->cached);
    *out = list;
    return PENNON_OK;
}

void pn_index_list_release(pn_index_list *list) { pn_cached_release((pn_cached *)list); }

uint64_t pn_segment_file_size(const pn_segment *segment, const char *name) {
    pn_cursor in = pn_cursor_over(segment->entry);
    for (pn_proto_field field, file[PN_INDEX_FILE_SIZE + 1]; pn_proto_next(&in, &field);) {
        if (field.number == PN_INDEX_ENTRY_FILES &&
            pn_proto_fields(field.bytes, file, PN_COUNT(file)) &&
            pn_bytes_equal(file[PN_INDEX_FILE_NAME].bytes, pn_bytes_of(name)))
            return file[PN_INDEX_FILE_SIZE].value;
    }
    return 0;
}

pennon_status pn_segment_locate(const pn_snapshot *snapshot, const pn_index_list *list,
                                const pn_segment *segment, const uint64_t *stored, size_t count,
                                pn_traffic *traffic, pn_address *out, pennon_error *error) {
    if (segment->stores_ids)
        return pn_find_row_ids(snapshot, stored, count, segment->covered, traffic, out, error);
    uint64_t *moved = pn_malloc(count * sizeof *moved);
    if (!moved) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) moved[i] = pn_reuse_follow(&list->reuse, stored[i]);
    pennon_status status =
        pn_find_addresses(snapshot, moved, count, segment->covered, traffic, out, error);
    pn_free(moved);
    return status;
}

uint64_t pn_segment_identity(const pn_snapshot *snapshot, const pn_segment *segment) {
    return pn_file_identity(snapshot, segment->directory, 0, &segment->identity);
}
