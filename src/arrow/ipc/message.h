/* The numbers of Arrow's IPC messages. Slots are in the order of Arrow's declarations. */
#ifndef PN_ARROW_IPC_MESSAGE_H
#define PN_ARROW_IPC_MESSAGE_H

enum { PN_MESSAGE_VERSION, PN_MESSAGE_TAG, PN_MESSAGE_HEADER, PN_MESSAGE_BODY_SIZE };
enum {
    PN_RECORDS_LENGTH,
    PN_RECORDS_NODES,
    PN_RECORDS_BUFFERS,
    PN_RECORDS_COMPRESSION,
    PN_RECORDS_VIEW_BUFFERS
};
enum { PN_COMPRESSION_CODEC };
enum { PN_IPC_FOOTER_SCHEMA = 1, PN_IPC_FOOTER_DICTIONARIES, PN_IPC_FOOTER_BATCHES };
enum { PN_DICTIONARY_ID, PN_DICTIONARY_RECORDS, PN_DICTIONARY_IS_DELTA };

/* What a message's header is. */
typedef enum pn_ipc_tag { PN_IPC_SCHEMA = 1, PN_IPC_DICTIONARY, PN_IPC_RECORDS } pn_ipc_tag;

/* A node is a length and a count of nulls, a buffer an offset and a size: two i64 each. */
enum { PN_IPC_PAIR_SIZE = 16 };

/* A footer's block is the i64 position of a message, its i32 size, padding, and the i64 size of its
 * body. */
enum { PN_IPC_BLOCK_SIZE = 24, PN_IPC_MAGIC_SIZE = 6 };

#endif
