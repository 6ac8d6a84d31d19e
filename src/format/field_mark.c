#include "format/field_mark.h"

#include <stdio.h>

#include "base/digits.h"
#include "format/message.h"

#define KEY "pennon:field_ids"

bool pn_field_mark_parse(pn_bytes entry, pn_field_mark *out) {
    if (!pn_bytes_equal(pn_proto_bytes(entry, PN_MAP_KEY), pn_bytes_of(KEY))) return false;
    *out = (pn_field_mark){0};
    const pn_bytes text = pn_proto_bytes(entry, PN_MAP_VALUE);
    const uint8_t *comma = text.size ? memchr(text.data, ',', text.size) : NULL;
    if (!comma) return true;
    const pn_bytes left = {text.data, (size_t)(comma - text.data)};
    const pn_bytes right = {comma + 1, text.size - left.size - 1};
    uint64_t next_id, through;
    if (pn_parse_digits(left, 1, INT32_MAX, &next_id) &&
        pn_parse_digits(right, 0, INT64_MAX, &through))
        *out = (pn_field_mark){.next_id = (int64_t)next_id, .through = through};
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
