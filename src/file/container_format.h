/* The sizes and the protobuf field numbers of the container that container.h draws. */
#ifndef PN_FILE_CONTAINER_FORMAT_H
#define PN_FILE_CONTAINER_FORMAT_H

enum { PN_FOOTER_SIZE = 40, PN_TABLE_ENTRY_SIZE = 16, PN_BUFFER_ALIGNMENT = 64 };

/* In the file's own schema metadata. Its value is the number of the checksums' global buffer. */
#define PN_CHECKSUMS_KEY "pennon:checksums"

/* FileDescriptor, which is global buffer 0 */
enum { PN_DESCRIPTOR_SCHEMA = 1, PN_DESCRIPTOR_ROWS = 2 };

/* Schema, and an entry of its metadata */
enum { PN_FILE_SCHEMA_METADATA = 5 };
enum { PN_FILE_METADATA_KEY = 1, PN_FILE_METADATA_VALUE = 2 };

/* ColumnMetadata */
enum { PN_COLUMN_ENCODING = 1, PN_COLUMN_PAGES = 2 };

/* Page. Its priority is the number of its first row. */
enum {
    PN_PAGE_BUFFER_OFFSETS = 1,
    PN_PAGE_BUFFER_SIZES = 2,
    PN_PAGE_ROWS = 3,
    PN_PAGE_ENCODING = 4,
    PN_PAGE_PRIORITY = 5,
};

/* Encoding says where the encoding of a column or a page is. A direct one holds a protobuf Any. */
enum { PN_WRAPPER_DEFERRED = 1, PN_WRAPPER_DIRECT = 2 };
enum { PN_DIRECT_ANY = 1 };
enum { PN_ANY_TYPE_URL = 1, PN_ANY_VALUE = 2 };

/* ColumnEncoding */
enum { PN_COLUMN_ENCODING_VALUES = 1 };

#define PN_COLUMN_ENCODING_URL "/lance.encodings.ColumnEncoding"
#define PN_PAGE_LAYOUT_URL "/lance.encodings21.PageLayout"

#endif
