/* The field numbers of the messages that describe encodings. A CompressiveEncoding message has one
 * field, whose number is a pn_encoding_kind and whose content is one of these. */
#ifndef PN_ENCODING_MESSAGES_H
#define PN_ENCODING_MESSAGES_H

enum { PN_FLAT_BITS = 1, PN_FLAT_COMPRESSION = 2 };
enum { PN_VARIABLE_OFFSETS = 1, PN_VARIABLE_COMPRESSION = 2 };
enum { PN_CONSTANT_VALUE = 1 };
enum { PN_OUT_OF_LINE_BITS = 1, PN_OUT_OF_LINE_PACKED = 3 };
enum { PN_INLINE_BITS = 1, PN_INLINE_COMPRESSION = 2 };
enum { PN_FSST_TABLE = 1, PN_FSST_VALUES = 2 };
enum { PN_RLE_VALUES = 1, PN_RLE_LENGTHS = 2 };
enum { PN_SPLIT_VALUES = 1 };
enum { PN_GENERAL_COMPRESSION = 1, PN_GENERAL_VALUES = 3 };
enum { PN_COMPRESSION_SCHEME = 1 };
enum { PN_FIXED_LIST_ITEMS = 1, PN_FIXED_LIST_VALUES = 2, PN_FIXED_LIST_HAS_VALIDITY = 3 };

/* Each field of a packed struct is its width in bits, or in the variable form a message. */
enum { PN_PACKED_FIELDS = 1, PN_PACKED_VALUES = 2 };
enum { PN_PACKED_FIELD_VALUES = 1, PN_PACKED_FIELD_BITS = 2, PN_PACKED_FIELD_LENGTH_BITS = 3 };

/* No number above reaches this. */
enum { PN_ENCODING_FIELDS = 4 };

#endif
