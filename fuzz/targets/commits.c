/* Transactions, and the manifests that a writer derives from those of others. Each operation starts
 * at a table's oldest version, catches up, and makes the next manifest, which is not stored. */
#include "format/index.h"
#include "harness/mutate.h"
#include "harness/read.h"
#include "table/versions.h"
#include "write/maintenance/inventory.h"
#include "write/rebase.h"

/* One nullable int32 column named "a". */
static const uint8_t SCHEMA[] = "\x0a\x17\x12\x01\x61\x20\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                                "\x2a\x05int32\x30\x01";
static const pn_new_file NEW_FILE = {"new.lance", 100, 1, (const int32_t[]){0}};
static const pn_new_fragment NEW_FRAGMENT = {.rows = 3, .file_count = 1, .files = &NEW_FILE};

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_bundle(data, size, room, seed, FILE_MANIFEST | FILE_OTHER /* transactions */);
}

/* Whatever the reader took, it takes again with the change, and no counter has fallen. */
static void check_written(const pn_attempt *attempt, pn_buffer *file) {
    pn_manifest made;
    REQUIRE(pn_manifest_parse(pn_buffer_bytes(file), &made, NULL) == PENNON_OK);
    REQUIRE(made.has_checksum && made.version == attempt->head->version + 1);
    REQUIRE(made.next_fragment_id >= attempt->head->next_fragment_id);
    REQUIRE(made.next_row_id >= attempt->head->next_row_id);
    const bool appends = attempt->change->operation == &pn_append_operation;
    REQUIRE(!appends || made.fragment_count == attempt->head->fragment_count + 1);

    pn_snapshot *snapshot;
    pennon_error error;
    const pn_branch *branch = &attempt->target->branch;
    if (!succeeded(pn_snapshot_adopt(branch, TABLE_ROOT "/next", file, &snapshot, &error), &error))
        return;
    pn_bytes indexes;
    pn_proto_writer branched = {0};
    if (pn_manifest_index_section(snapshot, &indexes))
        (void)pn_put_indexes_in_base(&branched, indexes, 1);
    pn_buffer_release(&branched.bytes);
    pn_snapshot_release(snapshot);
}

static void derive(const pn_attempt *attempt) {
    const pn_operation *operation = attempt->change->operation;
    pn_proto_writer transaction = {0};
    operation->describe(attempt, &transaction);
    pn_manifest_draft draft = {0};
    pn_buffer file = {0};
    pennon_error error;
    if (succeeded(operation->apply(attempt, &draft, &error), &error)) {
        draft.version = attempt->head->version + 1;
        draft.transaction = pn_buffer_bytes(&transaction.bytes);
        draft.transaction_file = "new.txn";
        if (succeeded(pn_manifest_write(&draft, &file, &error), &error))
            check_written(attempt, &file);
    }
    pn_buffer_release(&file);
    pn_buffer_release(&transaction.bytes);
    pn_manifest_draft_release(&draft);
}

static void try_operation(pn_snapshot *base, const pn_operation *operation) {
    const pn_target target = {.branch = pn_branch_of(base), .base = base};
    pn_change change = {.operation = operation,
                        .schema = {SCHEMA, sizeof SCHEMA - 1},
                        .fragment_count = 1,
                        .fragments = &NEW_FRAGMENT};
    pn_rebase rebase = {.target = &target, .change = &change};
    pennon_error error;
    if (succeeded(pn_change_prepare(&target, &change, &error), &error) &&
        succeeded(pn_rebase_catch_up(&rebase, &error), &error)) {
        const pn_attempt attempt = pn_rebase_attempt(&rebase);
        derive(&attempt);
    }
    pn_rebase_release(&rebase);
}

/* As a cleanup reads a manifest. */
static void mark_files(const pn_snapshot *table) {
    pn_listed_file file = {.role = PN_ROLE_DATA, .name = pn_bytes_of("new")};
    pn_inventory inventory = {.files = &file, .count = 1};
    pn_manifest manifest;
    pennon_error error;
    if (succeeded(pn_manifest_of(table, &manifest, &error), &error))
        (void)succeeded(pn_inventory_mark(&inventory, &manifest, PN_FILE_NEEDED, &error), &error);
}

static void change_oldest(const pennon_dataset *dataset) {
    pn_arena scratch = {0};
    const pn_branch branch = pn_branch_of(dataset->snapshot);
    const pn_history history = pn_history_of_branch(&branch, &scratch);
    pn_version_list list;
    pn_snapshot *base = NULL;
    pennon_error error;
    if (succeeded(pn_history_list(&history, &list, &error), &error) && list.count &&
        succeeded(pn_snapshot_read(&branch, list.versions[0], &base, &error), &error)) {
        try_operation(base, &pn_append_operation);
        try_operation(base, &pn_overwrite_operation);
        try_operation(base, &pn_restore_operation);
    }
    pn_snapshot_release(base);
    pn_arena_release(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bundle files;
    bundle_parse((pn_bytes){data, size}, &files);
    sandbox_serve(&files, true);
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.context = create_context();
    pennon_dataset *dataset = NULL;
    pennon_error error;
    if (succeeded(pennon_dataset_open(TABLE_ROOT, &options, &dataset, &error), &error)) {
        struct ArrowArrayStream versions;
        read_listing(pennon_dataset_versions(dataset, &versions, &error), &versions, &error);
        change_oldest(dataset);
        mark_files(dataset->snapshot);
    }
    pennon_dataset_close(dataset);
    pennon_context_close(options.context);
    return 0;
}
