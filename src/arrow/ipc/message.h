/* The numbers of Arrow's IPC messages. Slots are in the order of Arrow's declarations. */
#ifndef PN_ARROW_IPC_MESSAGE_H
#define PN_ARROW_IPC_MESSAGE_H

enum { PN_MESSAGE_VERSION, PN_MESSAGE_TAG, PN_MESSAGE_HEADER, PN_MESSAGE_BODY_SIZE };
enum { PN_RECORDS_LENGTH, PN_RECORDS_NODES, PN_RECORDS_BUFFERS, PN_RECORDS_COMPRESSION };
enum { PN_DICTIONARY_ID, PN_DICTIONARY_RECORDS, PN_DICTIONARY_IS_DELTA };

/* What a message's header is. */
typedef enum pn_ipc_tag { PN_IPC_SCHEMA = 1, PN_IPC_DICTIONARY, PN_IPC_RECORDS } pn_ipc_tag;

/* A node is a length and a count of nulls, a buffer an offset and a size: two i64 each. */
enum { PN_IPC_PAIR_SIZE = 16 };

#endif
