#include "format/field_mark.h"

#include <stdio.h>

#include "format/message.h"

#define KEY "pennon:field_ids"

bool pn_field_mark_parse(pn_bytes entry, pn_field_mark *out) {
    if (!pn_bytes_equal(pn_proto_bytes(entry, PN_MAP_KEY), pn_bytes_of(KEY))) return false;
    *out = (pn_field_mark){0};
    const pn_bytes text = pn_proto_bytes(entry, PN_MAP_VALUE);
    uint64_t numbers[2] = {0};
    size_t at = 0;
    for (size_t i = 0; i < text.size; i++) {
        const unsigned digit = text.data[i] - (unsigned)'0';
        if (text.data[i] == ',' && at++ == 0) continue;
        if (digit > 9 || numbers[at] > INT64_MAX / 10) return true;
        numbers[at] = numbers[at] * 10 + digit;
    }
    if (numbers[0] && numbers[0] <= INT32_MAX)
        *out = (pn_field_mark){.next_id = (int64_t)numbers[0], .through = numbers[1]};
    return true;
}

void pn_put_field_mark(pn_proto_writer *out, uint32_t number, pn_field_mark mark) {
    char text[48];
    (void)snprintf(text, sizeof text, "%" PRId64 ",%" PRIu64, mark.next_id, mark.through);
    const size_t begun = pn_proto_begin(out, number);
    pn_proto_put_text(out, PN_MAP_KEY, KEY);
    pn_proto_put_text(out, PN_MAP_VALUE, text);
    pn_proto_end(out, begun);
}

void pn_field_mark_join(pn_field_mark *mark, pn_field_mark other) {
    if (other.next_id > mark->next_id) mark->next_id = other.next_id;
    mark->through = pn_max(mark->through, other.through);
    mark->is_metadata |= other.is_metadata;
}
