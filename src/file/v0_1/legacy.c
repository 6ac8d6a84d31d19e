#include "file/v0_1/legacy.h"

#include "base/wire/protobuf.h"
#include "file/flat.h"

enum { FOOTER_SIZE = 16, PAGE_ENTRY_SIZE = 16 };

typedef struct legacy_file {
    pn_file file;
    uint64_t size;
    size_t group_count;
    uint64_t *group_starts; /* one more than there are groups */
    pn_buffer page_table;   /* and whatever follows it, since its length is not recorded */
} legacy_file;

static void destroy(pn_cached *cached) {
    legacy_file *file = (legacy_file *)cached;
    pn_free(file->group_starts);
    pn_buffer_release(&file->page_table);
    pn_free(file);
}

/* Fills `into` with the file from `start` to `end`. */
static pennon_status fetch(pn_object *object, pn_bytes tail, uint64_t start, uint64_t end,
                           pn_buffer *into, pennon_error *error) {
    uint64_t tail_start = pn_object_size(object) - tail.size;
    if (start > end) return pn_corrupt(error, "the footer points outside the file");
    if (start < tail_start) return pn_object_read(object, start, end - start, into, error);
    return pn_buffer_append(into, tail.data + (start - tail_start), end - start, error);
}

enum { METADATA_GROUP_STARTS = 2, METADATA_PAGE_TABLE = 3 };

static pennon_status parse_metadata(legacy_file *file, pn_bytes framed, uint64_t *page_table,
                                    pennon_error *error) {
    pn_cursor frame = pn_cursor_over(framed);
    pn_bytes message = pn_cursor_bytes(&frame, pn_cursor_u32le(&frame));
    size_t capacity = pn_proto_count_varints(message, METADATA_GROUP_STARTS), count = 0;
    uint64_t *starts = file->group_starts = pn_calloc(capacity + 1, sizeof *starts);
    if (!starts) return pn_out_of_memory(error);

    bool malformed = frame.overrun;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == METADATA_PAGE_TABLE) *page_table = field.value;
        pn_cursor values = pn_cursor_over(field.varints);
        for (; field.number == METADATA_GROUP_STARTS && values.left && count < capacity; count++) {
            starts[count] = pn_cursor_varint(&values);
            malformed |= count ? starts[count] < starts[count - 1] : starts[0] != 0;
        }
        malformed |= values.overrun;
    }
    file->group_count = count ? count - 1 : 0;
    file->file.rows = starts[file->group_count];
    if (malformed || in.overrun || file->file.rows > INT32_MAX)
        return pn_corrupt(error, "the file's metadata is malformed");
    return PENNON_OK;
}

static pennon_status load(legacy_file *file, pn_object *object, pn_bytes tail,
                          pennon_error *error) {
    if (tail.size < FOOTER_SIZE) return pn_corrupt(error, "the footer is cut short");
    uint64_t metadata = pn_load(tail.data + tail.size - FOOTER_SIZE, 8), page_table = 0;
    pn_buffer framed = {0};
    pennon_status status = fetch(object, tail, metadata, file->size - FOOTER_SIZE, &framed, error);
    if (status == PENNON_OK)
        status = parse_metadata(file, pn_buffer_bytes(&framed), &page_table, error);
    pn_buffer_release(&framed);
    PN_TRY(status);
    PN_TRY(fetch(object, tail, page_table, metadata, &file->page_table, error));
    file->file.cached.size += file->page_table.capacity + file->group_count * sizeof(uint64_t);
    return PENNON_OK;
}

pennon_status pn_v0_1_open(pn_object *object, pn_bytes tail, pn_file **out, pennon_error *error) {
    *out = NULL;
    legacy_file *file = pn_calloc(1, sizeof *file);
    if (!file) return pn_out_of_memory(error);
    pn_cached_init(&file->file.cached, sizeof *file, destroy);
    file->file.format = PN_FORMAT_0_1;
    file->size = pn_object_size(object);
    pennon_status status = load(file, object, tail, error);
    if (status == PENNON_OK) {
        *out = &file->file;
    } else {
        destroy(&file->file.cached);
    }
    return status;
}

/* A page's size is not recorded, so it is bounded by the end of the file. */
static pn_flat page_at(pn_flat file, uint64_t position) {
    position = pn_min(position, file.extent.size);
    return (pn_flat){{position, file.extent.size - position},
                     file.held ? file.held + position : NULL};
}

static pennon_status append_strings(const pn_file_reader *reader, pn_flat file, pn_flat page,
                                    bool nullable, pn_rows rows, pn_array *out,
                                    pennon_error *error) {
    const pn_flat_offsets offsets = {page, 8, .has_start = true, .total = file.extent.size};
    size_t first = out->length;
    PN_TRY(pn_flat_append_strings(reader, &offsets, file, rows, out, error));
    for (size_t row = first; nullable && row < out->length; row++) {
        if (pn_array_offset(out, row) != pn_array_offset(out, row + 1)) continue;
        PN_TRY(pn_array_allow_nulls(out, error));
        pn_bit_put(out->validity.data, row, false);
    }
    return pn_array_check_text(out, first, error);
}

static pennon_status append_fixed(const pn_file_reader *reader, pn_flat page, pn_rows rows,
                                  uint64_t repeat, pn_array *out, pennon_error *error) {
    if (out->layout == PN_LAYOUT_BITS || out->layout == PN_LAYOUT_FIXED)
        return pn_flat_append(reader, page, rows, repeat, out, error);
    if (out->layout != PN_LAYOUT_FIXED_LIST)
        return pn_unsupported(error, PENNON_REASON_TYPE,
                              "format 0.1 has no encoding for values of this type");
    PN_TRY(append_fixed(reader, page, rows, pn_times(repeat, out->width), out->children, error));
    return pn_array_grow(out, pn_times(rows.count, repeat), error);
}

static pennon_status append_keys(const pn_file_reader *reader, pn_flat page,
                                 pn_dictionary *dictionary, pn_rows rows, pn_array *out,
                                 pennon_error *error) {
    if (!dictionary) return pn_corrupt(error, "the manifest lacks the values of a dictionary");
    pn_array keys = pn_array_of_width(out->width, reader->work->memory);
    pennon_status status = pn_flat_append(reader, page, rows, 1, &keys, error);
    if (status == PENNON_OK)
        status = pn_flat_append_keys(&keys, dictionary, UINT64_MAX, out, error);
    pn_array_release(&keys);
    return status;
}

/* A field within one group of rows. */
typedef struct place {
    const pn_file_reader *reader;
    size_t group;
    const pn_selector *selector;
    pn_array *out;
} place;

static place child_of(const place *at, size_t i) {
    return (place){at->reader, at->group, &at->selector->children[i], &at->out->children[i]};
}

static pennon_status find_page(const place *at, pn_rows rows, uint64_t *position,
                               pennon_error *error) {
    const legacy_file *file = (const legacy_file *)at->reader->file;
    int32_t column = at->selector->column;
    uint64_t entry = (uint64_t)column * file->group_count + at->group;
    if (column < 0 || entry >= file->page_table.size / PAGE_ENTRY_SIZE)
        return pn_corrupt(error, "the page table has no column numbered %" PRId32, column);
    *position = pn_uint_at(file->page_table.data, 8, 2 * entry);
    uint64_t count = pn_uint_at(file->page_table.data, 8, 2 * entry + 1);
    if (pn_rows_end(rows) + (at->out->layout == PN_LAYOUT_LIST) > count)
        return pn_corrupt(error, "a page of %" PRIu64 " values is too short for its rows", count);
    return PENNON_OK;
}

static pennon_status read_field(void *user, pn_rows rows, pennon_error *error) {
    const place *at = user;
    pn_array *out = at->out;
    if (out->layout == PN_LAYOUT_STRUCT) {
        for (size_t i = 0; i < at->selector->child_count; i++) {
            place child = child_of(at, i);
            PN_TRY(read_field(&child, rows, error));
        }
        return pn_array_grow(out, rows.count, error);
    }
    uint64_t position;
    PN_TRY(find_page(at, rows, &position, error));
    const pn_flat file = {.extent.size = ((const legacy_file *)at->reader->file)->size};
    const pn_flat page = page_at(file, position);
    switch (out->layout) {
    case PN_LAYOUT_NULL: return pn_array_grow(out, rows.count, error);
    case PN_LAYOUT_BYTES:
        return append_strings(at->reader, file, page, at->selector->field->nullable, rows, out,
                              error);
    case PN_LAYOUT_DICTIONARY:
        return append_keys(at->reader, page, at->selector->dictionary, rows, out, error);
    case PN_LAYOUT_LIST: {
        const pn_flat_offsets offsets = {page, out->width, .has_start = true, .total = INT32_MAX};
        place items = child_of(at, 0);
        return pn_flat_append_lists(at->reader, &offsets, rows, out, read_field, &items, error);
    }
    default: return append_fixed(at->reader, page, rows, 1, out, error);
    }
}

/* The last group that starts at or before `row`. */
static size_t group_of(const legacy_file *file, uint64_t row) {
    size_t low = 0, high = file->group_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(file->group_starts[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

pennon_status pn_v0_1_read(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                           pn_array *out, pennon_error *error) {
    const legacy_file *file = (const legacy_file *)reader->file;
    while (rows.count) {
        place at = {reader, group_of(file, pn_rows_at(rows, 0)), selector, out};
        const uint64_t *starts = &file->group_starts[at.group];
        PN_TRY(read_field(&at, pn_rows_from(pn_rows_cut(&rows, starts[1]), starts[0]), error));
    }
    return PENNON_OK;
}

pennon_status pn_v0_1_dictionary(pn_bytes manifest, uint64_t position, uint64_t count,
                                 const pn_type *type, pn_dictionary **out, pennon_error *error) {
    *out = NULL;
    if (count > manifest.size) return pn_corrupt(error, "a dictionary runs past the manifest");
    pn_workspace work = {0};
    const pn_file_reader reader = {.work = &work};
    const pn_flat file = {{0, manifest.size}, manifest.data}, page = page_at(file, position);
    const pn_rows rows = pn_rows_range(0, count);

    pn_array model;
    pn_dictionary *dictionary = NULL;
    pennon_status status = pn_array_init(&model, type, NULL, error);
    if (status == PENNON_OK) status = pn_dictionary_create(&model, &dictionary, error);
    if (status == PENNON_OK && count)
        status = model.layout == PN_LAYOUT_BYTES
                     ? append_strings(&reader, file, page, true, rows, &dictionary->values, error)
                     : append_fixed(&reader, page, rows, 1, &dictionary->values, error);
    if (status == PENNON_OK) *out = pn_dictionary_retain(dictionary);
    pn_dictionary_release(dictionary);
    pn_array_release(&model);
    return status;
}
