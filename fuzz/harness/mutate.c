#include "harness/mutate.h"

#include "base/wire/protobuf.h"

enum { MANIFEST_FOOTER = 16, FILE_FOOTER = 40, TABLE_ENTRY = 16, INDEX_SECTION = 6, GROWTH = 256 };

void mutate_bytes(pn_bytes bytes, pn_buffer *out) {
    size_t start = out->size;
    put(out, bytes.data, bytes.size);
    REQUIRE(pn_buffer_append_zeros(out, GROWTH, NULL) == PENNON_OK);
    out->size = start + LLVMFuzzerMutate(out->data + start, bytes.size, bytes.size + GROWTH);
}

/* Buffers start at multiples of 64 and chunks at multiples of 8, each with what steers a reader. */
static void mutate_in_place(pn_bytes file, dice *d, pn_buffer *out) {
    put(out, file.data, file.size);
    size_t at = roll(d, file.size);
    if (one_in(d, 4)) at = roll(d, pn_min(file.size, 256));
    if (one_in(d, 2)) at -= at % (one_in(d, 2) ? 64 : 8);
    if (one_in(d, 8)) at = file.size - 1 - roll(d, pn_min(file.size, 2 * FILE_FOOTER));
    size_t width = (size_t)1 << roll(d, 4), place = at + width * roll(d, 4);
    if (one_in(d, 2) && pn_within(place, width, file.size)) {
        uint64_t number = awkward_number(d, pn_load(out->data + place, width));
        pn_store_uint(out->data + place, number, width);
    } else {
        size_t window = pn_min(file.size - at, (size_t)4 << roll(d, 6));
        LLVMFuzzerMutate(out->data + at, window, window);
    }
}

/* A u32 size, and a message of that size. */
static pn_bytes section_at(pn_bytes file, uint64_t position) {
    pn_cursor in = pn_cursor_over(file);
    pn_cursor_bytes(&in, position);
    return pn_cursor_bytes(&in, pn_cursor_u32le(&in));
}

static void put_mutated_section(pn_bytes message, dice *d, pn_buffer *out) {
    size_t start = out->size;
    put(out, "size", 4);
    mutate_message(message, d, out);
    pn_store_uint(out->data + start, out->size - start - 4, 4);
}

/* The new list of indexes goes before the manifest's message, which gains a field that points to
 * it. A varint may have more bytes than it needs. */
static void put_mutated_indexes(pn_bytes indexes, pn_bytes message, dice *d, pn_buffer *out,
                                uint64_t *position) {
    const uint8_t field[] = {INDEX_SECTION << 3, *position | 0x80, *position >> 7 | 0x80,
                             *position >> 14 & 0x7f};
    put_mutated_section(indexes, d, out);
    *position = out->size;
    put(out, &(uint32_t){message.size + sizeof field}, 4);
    put(out, message.data, message.size);
    put(out, field, sizeof field);
}

static bool mutate_manifest(pn_bytes file, dice *d, bool prefers_indexes, pn_buffer *out) {
    if (file.size < MANIFEST_FOOTER) return false;
    const uint8_t *footer = file.data + file.size - MANIFEST_FOOTER;
    uint64_t position = pn_load(footer, 8);
    pn_bytes message = section_at(file, position);
    pn_proto_field fields[INDEX_SECTION + 1];
    if (message.size == 0 || !pn_proto_fields(message, fields, PN_COUNT(fields))) return false;
    put(out, file.data, position);
    if (fields[INDEX_SECTION].number && (prefers_indexes || one_in(d, 3))) {
        pn_bytes indexes = section_at(file, fields[INDEX_SECTION].value);
        put_mutated_indexes(indexes, message, d, out, &position);
    } else {
        put_mutated_section(message, d, out);
    }
    put(out, &position, 8);
    put(out, footer + 8, MANIFEST_FOOTER - 8);
    return true;
}

/* Changes a column's metadata or a global buffer. If it outgrows its place, it moves to just before
 * the footer, where it disturbs nothing. */
static bool mutate_metadata(pn_bytes file, dice *d, bool prefers_buffers, pn_buffer *out) {
    if (file.size < FILE_FOOTER) return false;
    size_t end = file.size - FILE_FOOTER;
    bool is_buffer = one_in(d, prefers_buffers ? 2 : 16);
    uint64_t table = pn_load(file.data + end + (is_buffer ? 16 : 8), 8);
    uint64_t count = pn_load(file.data + end + (is_buffer ? 24 : 28), 4);
    if (count == 0 || !pn_within(table, count * TABLE_ENTRY, end)) return false;
    size_t entry = table + roll(d, count) * TABLE_ENTRY;
    uint64_t offset = pn_load(file.data + entry, 8), size = pn_load(file.data + entry + 8, 8);
    if (!pn_within(offset, size, end)) return false;

    put(out, file.data, end);
    mutate_message((pn_bytes){file.data + offset, size}, d, out);
    const uint64_t new_size = out->size - end;
    if (new_size <= size || offset + size == end) {
        memmove(out->data + offset, out->data + end, new_size);
        out->size = pn_max(end, offset + new_size);
    } else {
        pn_store_uint(out->data + entry, end, 8);
    }
    pn_store_uint(out->data + entry + 8, new_size, 8);
    put(out, file.data + end, FILE_FOOTER);
    return true;
}

static bool mutate_body(pn_bytes reply, dice *d, pn_buffer *out) {
    const uint8_t *gap = memmem(reply.data, reply.size, "\n\n", 2);
    if (!gap) return false;
    size_t head = (size_t)(gap + 2 - reply.data);
    put(out, reply.data, head);
    mutate_json((pn_bytes){reply.data + head, reply.size - head}, d, out);
    return true;
}

static void mutate_file(const bundle_file *file, dice *d, unsigned kinds, pn_buffer *out) {
    pn_bytes content = file->content;
    file_kind kind = kind_of(file);
    if (kind == FILE_MANIFEST && !one_in(d, 6) &&
        mutate_manifest(content, d, kinds & FILE_INDEX, out))
        return;
    if (kind & (FILE_DATA | FILE_INDEX) && one_in(d, 2) &&
        mutate_metadata(content, d, kind == FILE_INDEX, out))
        return;
    if (kind == FILE_REPLY && !one_in(d, 3) && mutate_body(content, d, out)) return;
    if (kind & (FILE_REF | FILE_REPLY | FILE_CREDENTIALS)) {
        mutate_json(content, d, out);
    } else if (content.size == 0 || one_in(d, kind == FILE_DELETIONS ? 4 : 32)) {
        mutate_bytes(content, out);
    } else {
        mutate_in_place(content, d, out);
    }
}

size_t mutate_bundle(uint8_t *data, size_t size, size_t room, unsigned seed, unsigned kinds) {
    dice d = {.seed = seed};
    bundle files;
    bundle_parse((pn_bytes){data, size}, &files);
    const bundle_file *file = bundle_pick(&files, kinds, roll(&d, UINT32_MAX));
    if (!file) return size;
    pn_buffer content = {0};
    mutate_file(file, &d, kinds, &content);
    if (size - file->content.size + content.size <= room)
        size = bundle_replace(&files, file, pn_buffer_bytes(&content), data);
    pn_buffer_release(&content);
    return size;
}
