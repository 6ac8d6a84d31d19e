/* The field numbers of the messages that describe pages. A PageLayout message has one field, whose
 * number is a pn_page_kind and whose content is one of these. */
#ifndef PN_FILE_V2_1_MESSAGES_H
#define PN_FILE_V2_1_MESSAGES_H

typedef enum pn_page_kind {
    PN_PAGE_MINI_BLOCK = 1,
    PN_PAGE_CONSTANT = 2,
    PN_PAGE_FULL_ZIP = 3,
    PN_PAGE_BLOB = 4
} pn_page_kind;

enum {
    PN_MINI_BLOCK_REP = 1,
    PN_MINI_BLOCK_DEF = 2,
    PN_MINI_BLOCK_VALUES = 3,
    PN_MINI_BLOCK_DICTIONARY = 4,
    PN_MINI_BLOCK_DICTIONARY_SIZE = 5,
    PN_MINI_BLOCK_LAYERS = 6,
    PN_MINI_BLOCK_BUFFERS = 7,
    PN_MINI_BLOCK_INDEX_DEPTH = 8,
    PN_MINI_BLOCK_SLOTS = 9,
    PN_MINI_BLOCK_IS_LARGE = 10
};

enum {
    PN_CONSTANT_PAGE_LAYERS = 5,
    PN_CONSTANT_PAGE_VALUE = 6,
    PN_CONSTANT_PAGE_REP = 7,
    PN_CONSTANT_PAGE_DEF = 8,
    PN_CONSTANT_PAGE_REP_COUNT = 9,
    PN_CONSTANT_PAGE_DEF_COUNT = 10
};

enum {
    PN_FULL_ZIP_REP_BITS = 1,
    PN_FULL_ZIP_DEF_BITS = 2,
    PN_FULL_ZIP_VALUE_BITS = 3,
    PN_FULL_ZIP_LENGTH_BITS = 4,
    PN_FULL_ZIP_ENTRIES = 5,
    PN_FULL_ZIP_SLOTS = 6,
    PN_FULL_ZIP_VALUES = 7,
    PN_FULL_ZIP_LAYERS = 8
};

/* It wraps the layout of the descriptions, and has the layers of the blobs. */
enum { PN_BLOB_PAGE_LAYOUT = 1, PN_BLOB_PAGE_LAYERS = 2 };

/* What a list of layers holds. */
typedef enum pn_layer_kind {
    PN_VALID_ITEM = 1,
    PN_VALID_LIST = 2,
    PN_NULLABLE_ITEM = 3,
    PN_NULLABLE_LIST = 4,
    PN_EMPTYABLE_LIST = 5,
    PN_NULLABLE_EMPTYABLE_LIST = 6
} pn_layer_kind;

#endif
