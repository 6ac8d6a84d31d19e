#include "format/manifest.h"

#include "base/crc32c.h"
#include "base/utf8.h"
#include "format/flags.h"
#include "format/message.h"

#define CHECKSUM_MAGIC "PENNONM1"
#define BUILD_PREFIX "after-lance-"

enum { SIZE_BYTES = 4, CRC_BYTES = 4, CHECKSUM_BYTES = 24, FOOTER_BYTES = 16 };
enum { FOOTER_MAJOR = 0, FOOTER_MINOR = 2 };
/* A larger transaction, which lists many fragments again, would slow down every open. */
enum { LARGEST_INLINE_TRANSACTION = 64 << 10, LARGEST_FILE = 1 << 30 };
enum { NS_PER_SECOND = 1000 * 1000 * 1000 };

static bool is(pn_bytes bytes, const char *text) {
    return pn_bytes_equal(bytes, pn_bytes_of(text));
}

static bool read_time(pn_bytes message, int64_t *out_ns) {
    pn_proto_field at[PN_TIME_NANOSECONDS + 1];
    return pn_proto_fields(message, at, PN_COUNT(at)) &&
           !__builtin_mul_overflow((int64_t)at[PN_TIME_SECONDS].value, NS_PER_SECOND, out_ns) &&
           !__builtin_add_overflow(*out_ns, (int64_t)at[PN_TIME_NANOSECONDS].value, out_ns);
}

static bool read_writer(pn_bytes message, pn_manifest *out) {
    pn_proto_field at[PN_WRITER_BUILD + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at))) return false;
    out->writer_library = at[PN_WRITER_LIBRARY].bytes;
    out->writer_release = at[PN_WRITER_RELEASE].bytes;
    pn_cursor build = pn_cursor_over(at[PN_WRITER_BUILD].bytes);
    if (is(out->writer_library, "lance")) {
        out->lance_release = out->writer_release;
    } else if (is(pn_cursor_bytes(&build, strlen(BUILD_PREFIX)), BUILD_PREFIX)) {
        out->lance_release = pn_cursor_rest(&build);
    }
    return pn_is_utf8(out->writer_library) && pn_is_utf8(out->writer_release) &&
           pn_is_utf8(out->lance_release);
}

static void read_field_mark(const pn_proto_field *field, pn_bytes wire, pn_manifest *out) {
    if (!pn_field_mark_parse(field->bytes, &out->field_mark)) return;
    out->field_mark.is_metadata = field->number == PN_MANIFEST_TABLE_METADATA;
    out->field_mark_wire = wire;
}

static bool read_field(const pn_proto_field *field, pn_bytes wire, pn_manifest *out) {
    switch (field->number) {
    case PN_MANIFEST_FRAGMENTS: out->fragment_count++; break;
    case PN_MANIFEST_VERSION: out->version = field->value; break;
    case PN_MANIFEST_INDEXES_AT:
        out->has_indexes = true;
        out->index_section = field->value;
        break;
    case PN_MANIFEST_TIME: return read_time(field->bytes, &out->committed_ns);
    case PN_MANIFEST_READER_FLAGS: out->reader_flags = field->value; break;
    case PN_MANIFEST_WRITER_FLAGS: out->writer_flags = field->value; break;
    case PN_MANIFEST_MAX_FRAGMENT_ID:
        out->next_fragment_id = pn_min(field->value, UINT32_MAX) + 1;
        break;
    case PN_MANIFEST_TRANSACTION_FILE: out->transaction_file = field->bytes; break;
    case PN_MANIFEST_WRITER: return read_writer(field->bytes, out);
    case PN_MANIFEST_NEXT_ROW_ID: out->next_row_id = field->value; break;
    case PN_MANIFEST_DATA_FORMAT:
        out->data_format = pn_proto_bytes(field->bytes, PN_DATA_FORMAT_VERSION);
        break;
    case PN_MANIFEST_BASES: out->base_count++; break;
    case PN_MANIFEST_BRANCH: out->branch = field->bytes; break;
    case PN_MANIFEST_OLD_TRANSACTION_AT:
    case PN_MANIFEST_TRANSACTION_AT:
        out->has_transaction = true;
        out->transaction_section = field->value;
        break;
    case PN_MANIFEST_MAX_FIELD_ID:
        out->has_max_field_id = true;
        out->max_field_id = (int32_t)field->value;
        break;
    case PN_MANIFEST_TABLE_METADATA:
    case PN_MANIFEST_FIELD_MARK: read_field_mark(field, wire, out); break;
    default: break;
    }
    return true;
}

static pennon_status find_message(pn_bytes file, pn_bytes *out, pennon_error *error) {
    if (file.size < FOOTER_BYTES || memcmp(file.data + file.size - 4, "LANC", 4) != 0)
        return pn_corrupt(error, "not a manifest, or one that is cut short");
    const uint8_t *footer = file.data + file.size - FOOTER_BYTES;
    if (!pn_manifest_section(file, pn_load(footer, 8), out) || out->data + out->size != footer)
        return pn_corrupt(error, "the manifest does not fill its place");
    return PENNON_OK;
}

/* Of all but the CRC itself, which is at that position. */
static uint32_t sum_around(pn_bytes file, size_t position) {
    const size_t after = position + CRC_BYTES;
    return pn_crc32c(pn_crc32c(0, file.data, position), file.data + after, file.size - after);
}

/* A damaged size or version disables this, but no longer fits the footer or the file's name. */
static pennon_status check_sum(pn_manifest *manifest, pennon_error *error) {
    const size_t before = (size_t)(manifest->message.data - manifest->file.data) - SIZE_BYTES;
    if (before < CHECKSUM_BYTES) return PENNON_OK;
    const size_t position = before - CHECKSUM_BYTES;
    pn_cursor in = pn_cursor_over((pn_bytes){manifest->file.data + position, CHECKSUM_BYTES});
    const uint32_t sum = pn_cursor_u32le(&in);
    manifest->has_checksum = pn_cursor_u32le(&in) == manifest->message.size &&
                             pn_cursor_u64le(&in) == manifest->version &&
                             is(pn_cursor_rest(&in), CHECKSUM_MAGIC);
    if (!manifest->has_checksum || sum == sum_around(manifest->file, position)) return PENNON_OK;
    return pn_corrupt(error, "the manifest does not match its checksum");
}

pennon_status pn_manifest_parse(pn_bytes file, pn_manifest *out, pennon_error *error) {
    *out = (pn_manifest){.file = file};
    PN_TRY(find_message(file, &out->message, error));
    bool is_sound = true;
    pn_cursor in = pn_cursor_over(out->message);
    pn_bytes wire;
    for (pn_proto_field field; is_sound && pn_message_next(&in, &field, &wire);)
        is_sound = read_field(&field, wire, out);
    if (out->field_mark.through >= out->version) out->field_mark.through = 0; /* another table's */
    if (!is_sound || in.overrun) return pn_corrupt(error, "the manifest is malformed");
    return check_sum(out, error);
}

bool pn_manifest_section(pn_bytes file, uint64_t position, pn_bytes *out) {
    pn_cursor in = pn_cursor_over(file);
    pn_cursor_bytes(&in, position);
    *out = pn_cursor_bytes(&in, pn_cursor_u32le(&in));
    return !in.overrun;
}

pn_manifest_draft pn_manifest_draft_of(const pn_manifest *source) {
    if (!source) return (pn_manifest_draft){0};
    return (pn_manifest_draft){
        .source = source,
        .reader_flags = source->reader_flags & ~(uint64_t)PN_FLAG_NO_TRANSACTION_FILE,
        .writer_flags = source->writer_flags & ~(uint64_t)PN_FLAG_NO_TRANSACTION_FILE,
        .next_fragment_id = source->next_fragment_id,
        .next_row_id = source->next_row_id,
        .has_max_field_id = source->has_max_field_id,
        .max_field_id = source->max_field_id,
        .field_mark = source->field_mark,
    };
}

void pn_manifest_draft_release(pn_manifest_draft *draft) {
    pn_buffer_release(&draft->added.bytes);
    pn_buffer_release(&draft->indexes.bytes);
}

/* Such a table's dictionaries lie at fixed positions before its manifest, and readers decide by the
 * writer's release which of its counts to believe. A copy therefore keeps both. */
static bool copies_oldest_format(const pn_manifest_draft *draft) {
    const pn_manifest *source = draft->source;
    return source && !(draft->left_out & PN_BIT(PN_MANIFEST_DATA_FORMAT)) &&
           (source->data_format.size == 0 || is(source->data_format, "0.1"));
}

static void put_integer(pn_proto_writer *out, uint64_t value, size_t width) {
    pn_proto_put_raw(out, (pn_bytes){(const uint8_t *)&value, width});
}

/* Returns its position. */
static uint64_t put_section(pn_proto_writer *out, pn_bytes message) {
    const uint64_t position = out->bytes.size;
    put_integer(out, message.size, SIZE_BYTES);
    pn_proto_put_raw(out, message);
    return position;
}

static void put_time(pn_proto_writer *out, int64_t time_ns) {
    const size_t begun = pn_proto_begin(out, PN_MANIFEST_TIME);
    pn_proto_put_nonzero(out, PN_TIME_SECONDS, (uint64_t)(time_ns / NS_PER_SECOND));
    pn_proto_put_nonzero(out, PN_TIME_NANOSECONDS, (uint64_t)(time_ns % NS_PER_SECOND));
    pn_proto_end(out, begun);
}

static void put_writer(pn_proto_writer *out, const pn_manifest_draft *draft) {
    const size_t begun = pn_proto_begin(out, PN_MANIFEST_WRITER);
    pn_proto_put_text(out, PN_WRITER_LIBRARY, "pennon");
    pn_proto_put_text(out, PN_WRITER_RELEASE, PENNON_VERSION);
    if (draft->indexes.bytes.size && draft->source && draft->source->lance_release.size) {
        const size_t build = pn_proto_begin(out, PN_WRITER_BUILD);
        pn_proto_put_raw(out, pn_bytes_of(BUILD_PREFIX));
        pn_proto_put_raw(out, draft->source->lance_release);
        pn_proto_end(out, build);
    }
    pn_proto_end(out, begun);
}

static void carry_forward(pn_proto_writer *out, const pn_manifest *source, uint64_t left_out) {
    pn_cursor in = pn_cursor_over(source->message);
    const pn_bytes mark = source->field_mark_wire;
    if (mark.size)
        pn_put_all_but(out, pn_cursor_bytes(&in, (size_t)(mark.data - in.next)), left_out);
    pn_cursor_bytes(&in, mark.size);
    pn_put_all_but(out, pn_cursor_rest(&in), left_out);
}

/* All but the positions of the sections. */
static void put_fields(pn_proto_writer *out, const pn_manifest_draft *draft) {
    uint64_t rewritten = PN_BIT(PN_MANIFEST_VERSION) | PN_BIT(PN_MANIFEST_AUXILIARY_AT) |
                         PN_BIT(PN_MANIFEST_INDEXES_AT) | PN_BIT(PN_MANIFEST_TIME) |
                         PN_BIT(PN_MANIFEST_TAG) | PN_BIT(PN_MANIFEST_READER_FLAGS) |
                         PN_BIT(PN_MANIFEST_WRITER_FLAGS) | PN_BIT(PN_MANIFEST_MAX_FRAGMENT_ID) |
                         PN_BIT(PN_MANIFEST_TRANSACTION_FILE) | PN_BIT(PN_MANIFEST_NEXT_ROW_ID) |
                         PN_BIT(PN_MANIFEST_OLD_TRANSACTION_AT) |
                         PN_BIT(PN_MANIFEST_TRANSACTION_AT) | PN_BIT(PN_MANIFEST_MAX_FIELD_ID);
    const bool keeps_writer = copies_oldest_format(draft);
    if (!keeps_writer) rewritten |= PN_BIT(PN_MANIFEST_WRITER);
    if (draft->source) carry_forward(out, draft->source, rewritten | draft->left_out);
    pn_proto_put_raw(out, pn_buffer_bytes(&draft->added.bytes));
    pn_proto_put_uint(out, PN_MANIFEST_VERSION, draft->version);
    put_time(out, draft->committed_ns);
    pn_proto_put_nonzero(out, PN_MANIFEST_READER_FLAGS, draft->reader_flags);
    pn_proto_put_nonzero(out, PN_MANIFEST_WRITER_FLAGS, draft->writer_flags);
    if (draft->next_fragment_id)
        pn_proto_put_uint(out, PN_MANIFEST_MAX_FRAGMENT_ID, draft->next_fragment_id - 1);
    pn_proto_put_text(out, PN_MANIFEST_TRANSACTION_FILE, draft->transaction_file);
    if (!keeps_writer) put_writer(out, draft);
    pn_proto_put_nonzero(out, PN_MANIFEST_NEXT_ROW_ID, draft->next_row_id);
    if (draft->has_max_field_id)
        pn_proto_put_uint(out, PN_MANIFEST_MAX_FIELD_ID, (uint64_t)(int64_t)draft->max_field_id);
    const pn_field_mark mark = draft->field_mark;
    if (mark.next_id && (mark.through || mark.is_metadata))
        pn_put_field_mark(
            out, mark.is_metadata ? PN_MANIFEST_TABLE_METADATA : PN_MANIFEST_FIELD_MARK, mark);
}

/* Leaves the CRC and both sizes zero, and returns the position of the CRC. */
static size_t put_file(pn_proto_writer *out, const pn_manifest_draft *draft) {
    if (copies_oldest_format(draft)) {
        const pn_manifest *source = draft->source;
        const size_t before = (size_t)(source->message.data - source->file.data) - SIZE_BYTES;
        pn_proto_put_raw(out, (pn_bytes){source->file.data, before});
    }
    const pn_bytes indexes = pn_buffer_bytes(&draft->indexes.bytes);
    const bool is_inline = draft->transaction.size <= LARGEST_INLINE_TRANSACTION;
    const uint64_t indexes_at = indexes.size ? put_section(out, indexes) : 0;
    const uint64_t transaction_at = is_inline ? put_section(out, draft->transaction) : 0;

    const size_t checksum_at = out->bytes.size;
    put_integer(out, 0, CRC_BYTES + SIZE_BYTES);
    put_integer(out, draft->version, sizeof(uint64_t));
    pn_proto_put_raw(out, pn_bytes_of(CHECKSUM_MAGIC));

    const uint64_t message_at = put_section(out, (pn_bytes){0});
    put_fields(out, draft);
    if (indexes.size) pn_proto_put_uint(out, PN_MANIFEST_INDEXES_AT, indexes_at);
    if (is_inline) pn_proto_put_uint(out, PN_MANIFEST_TRANSACTION_AT, transaction_at);

    put_integer(out, message_at, sizeof(uint64_t));
    put_integer(out, FOOTER_MAJOR, sizeof(uint16_t));
    put_integer(out, FOOTER_MINOR, sizeof(uint16_t));
    pn_proto_put_raw(out, pn_bytes_of("LANC"));
    return checksum_at;
}

pennon_status pn_manifest_write(const pn_manifest_draft *draft, pn_buffer *file,
                                pennon_error *error) {
    pn_proto_writer out = {.is_out_of_memory =
                               draft->added.is_out_of_memory || draft->indexes.is_out_of_memory};
    const size_t checksum_at = put_file(&out, draft);
    *file = out.bytes;
    PN_TRY(pn_proto_check(&out, error));
    if (file->size > LARGEST_FILE)
        return pn_unsupported(error, PENNON_REASON_LIMIT,
                              "the manifest would be larger than 1 GiB; compact the table");
    uint8_t *checksum = file->data + checksum_at;
    const size_t size = file->size - FOOTER_BYTES - (checksum_at + CHECKSUM_BYTES + SIZE_BYTES);
    pn_store_uint(checksum + CRC_BYTES, size, SIZE_BYTES);
    pn_store_uint(checksum + CHECKSUM_BYTES, size, SIZE_BYTES);
    pn_store_uint(checksum, sum_around(pn_buffer_bytes(file), checksum_at), CRC_BYTES);
    return PENNON_OK;
}
