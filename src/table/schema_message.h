/* A schema as Lance stores it: the fields flat, each after its parent. A Manifest and a data file's
 * Schema have them under the same numbers. */
#ifndef PN_TABLE_SCHEMA_MESSAGE_H
#define PN_TABLE_SCHEMA_MESSAGE_H

#define PN_EXTENSION_KEY "ARROW:extension:name"

enum { PN_SCHEMA_FIELDS = 1, PN_SCHEMA_METADATA = 5 };

enum {
    PN_FIELD_NAME = 2,
    PN_FIELD_ID = 3,
    PN_FIELD_PARENT_ID = 4, /* -1 at the top */
    PN_FIELD_LOGICAL_TYPE = 5,
    PN_FIELD_NULLABLE = 6,
    PN_FIELD_ENCODING = 7,   /* only format 0.1 goes by it */
    PN_FIELD_DICTIONARY = 8, /* likewise */
    PN_FIELD_EXTENSION = 9,
    PN_FIELD_METADATA = 10,
    PN_FIELD_IS_PRIMARY_KEY = 12,
    PN_FIELD_PRIMARY_KEY_POSITION = 13,
    PN_FIELD_CLUSTERING_KEY_POSITION = 15
};

enum { PN_FIELD_DICTIONARY_POSITION = 1, PN_FIELD_DICTIONARY_COUNT = 2 };

enum { PN_METADATA_KEY = 1, PN_METADATA_VALUE = 2 };

#endif
