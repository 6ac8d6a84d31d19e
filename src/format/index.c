#include "format/index.h"

#include "format/message.h"

bool pn_index_section_next(pn_cursor *section, const char *name, pn_bytes *entry) {
    for (pn_proto_field field; pn_proto_next(section, &field);) {
        *entry = field.bytes;
        if (field.number == PN_INDEX_SECTION_ENTRIES &&
            pn_bytes_equal(pn_proto_bytes(*entry, PN_INDEX_ENTRY_NAME), pn_bytes_of(name)))
            return true;
    }
    return false;
}

bool pn_index_section_find(pn_bytes section, const char *name, pn_bytes *entry) {
    pn_cursor in = pn_cursor_over(section);
    return pn_index_section_next(&in, name, entry);
}

bool pn_put_indexes_in_base(pn_proto_writer *out, pn_bytes section, uint32_t base) {
    pn_cursor in = pn_cursor_over(section);
    pn_bytes wire;
    for (pn_proto_field field; pn_message_next(&in, &field, &wire);) {
        if (field.number == PN_INDEX_SECTION_ENTRIES) {
            pn_put_with_default(out, &field, PN_INDEX_ENTRY_BASE, base);
        } else {
            pn_proto_put_raw(out, wire);
        }
    }
    return !in.overrun;
}
