/* Codes for flags, states and the like. Writers store values that short as they are, since a code
 * would save nothing, but a host compares codes much faster than strings.
 *
 * A value of up to 7 bytes and its size make one word, which is looked up in a small table. */
#include "arrow/layouts.h"
#include "arrow/select.h"

enum { LONGEST = 7, MOST_ENTRIES = 256, SLOT_BITS = 11, SLOTS = 1 << SLOT_BITS };

typedef struct coder {
    uint64_t words[SLOTS]; /* 0: free */
    uint8_t codes[SLOTS];
    uint32_t first_rows[MOST_ENTRIES];
    size_t count;
} coder;

/* A bit that is set after the last byte tells the size. It reads into the slack. */
PN_INLINE uint64_t word_of(const uint8_t *bytes, size_t size) {
    const uint64_t end = 1ULL << (size * 8);
    return (pn_load(bytes, 8) & (end - 1)) | end;
}

/* False at the first value that is too long, or one too many. */
PN_INLINE bool find_codes(coder *self, const pn_array *array, size_t width,
                          uint32_t *restrict codes) {
    const uint8_t *offsets = array->offsets.data, *bytes = array->values.data;
    uint64_t start = pn_uint_at(offsets, width, 0);
    for (size_t row = 0, count = array->length; row < count; row++) {
        const uint64_t end = pn_uint_at(offsets, width, row + 1);
        if (end - start > LONGEST) return false;
        const uint64_t word = word_of(bytes + start, end - start);
        size_t slot = word * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);
        while (__builtin_expect(self->words[slot] != word, 0)) {
            if (self->words[slot]) {
                slot = (slot + 1) % SLOTS;
                continue;
            }
            if (self->count == MOST_ENTRIES) return false;
            self->words[slot] = word;
            self->codes[slot] = (uint8_t)self->count;
            self->first_rows[self->count++] = (uint32_t)row;
        }
        codes[row] = self->codes[slot];
        start = end;
    }
    return true;
}

/* A value of one byte is its own slot. */
static void find_byte_codes(coder *self, const uint8_t *bytes, size_t count,
                            uint32_t *restrict codes) {
    uint32_t known[256];
    memset(known, 0xff, sizeof known);
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) {
        uint32_t code = known[bytes[row]];
        if (__builtin_expect(code == UINT32_MAX, 0)) {
            code = known[bytes[row]] = (uint32_t)self->count;
            self->first_rows[self->count++] = (uint32_t)row;
        }
        codes[row] = code;
    }
}

static bool find_all_codes(coder *self, const pn_array *array, uint32_t *codes) {
    if (!pn_array_common_size(array, 1))
        return array->width == 4 ? find_codes(self, array, 4, codes)
                                 : find_codes(self, array, 8, codes);
    find_byte_codes(self, array->values.data, array->length, codes);
    return true;
}

static pennon_status adopt_codes(pn_array *array, const coder *found, pn_buffer *codes,
                                 pennon_error *error) {
    PN_TRY(pn_dictionary_create(array, &array->dictionary, error));
    const pn_rows entries = {0, found->count, found->first_rows};
    PN_TRY(pn_array_append_strings(&array->dictionary->values, pn_array_strings(array), entries,
                                   error));
    pn_buffer_release(&array->offsets);
    pn_buffer_release(&array->values);
    array->values = *codes;
    *codes = (pn_buffer){0};
    array->layout = PN_LAYOUT_DICTIONARY;
    array->width = sizeof(uint32_t);
    return PENNON_OK;
}

pennon_status pn_array_try_codes(pn_array *array, pennon_error *error) {
    const size_t count = array->length;
    if (count < MOST_ENTRIES || count > INT32_MAX || array->values.size > count * LONGEST)
        return PENNON_OK;
    pn_buffer codes = {.memory = array->values.memory, .quota = array->values.quota};
    PN_TRY(pn_buffer_reset(&codes, count * sizeof(uint32_t), error));
    coder self = {0};
    const bool is_coded = find_all_codes(&self, array, (uint32_t *)codes.data);
    const pennon_status status = is_coded ? adopt_codes(array, &self, &codes, error) : PENNON_OK;
    pn_buffer_release(&codes);
    return status;
}
