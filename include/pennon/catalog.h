/* A catalog turns a table's name into its location and the means to read it. One connection serves
 * any number of tables and threads; see pennon_open_options. */
#ifndef PENNON_CATALOG_H
#define PENNON_CATALOG_H

#include "pennon/arrow_c.h"
#include "pennon/context.h"

PENNON_BEGIN_DECLS

typedef struct pennon_catalog pennon_catalog;

/* Checks the options, and contacts nobody. docs/catalogs.md has them all.
 *
 *   kind        needs
 *   "dir"       root             a Lance directory namespace, on any storage
 *   "rest"      uri              a Lance REST namespace
 *   "polaris"   uri, warehouse   the generic tables of Apache Polaris
 *
 * An option "storage.KEY" is the storage option KEY of every table. */
PENNON_API PENNON_NODISCARD pennon_status pennon_catalog_open(const char *kind,
                                                              const pennon_option *options,
                                                              uint64_t option_count,
                                                              pennon_catalog **out,
                                                              pennon_error *error);
PENNON_API void pennon_catalog_close(pennon_catalog *catalog);

/* The absolute root, or the URI. It holds no secret, and lives as long as the catalog. */
PENNON_API const char *pennon_catalog_location(const pennon_catalog *catalog);

/* What lies right in a namespace, whose levels are given from the outermost; none: the root. If the
 * catalog's server refuses to list one kind, this has the other alone.
 *
 *   name: string, kind: string ("namespace" or "table"); namespaces first, then by name */
PENNON_API PENNON_NODISCARD pennon_status pennon_catalog_list(pennon_catalog *catalog,
                                                              const char *const *levels,
                                                              uint64_t level_count,
                                                              struct ArrowArrayStream *out,
                                                              pennon_error *error);

/* The same with one kind, which is all that the catalog is asked for. */
PENNON_API PENNON_NODISCARD pennon_status pennon_catalog_list_namespaces(
    pennon_catalog *catalog, const char *const *levels, uint64_t level_count,
    struct ArrowArrayStream *out, pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_catalog_list_tables(pennon_catalog *catalog,
                                                                     const char *const *levels,
                                                                     uint64_t level_count,
                                                                     struct ArrowArrayStream *out,
                                                                     pennon_error *error);

/* Its parent must exist. One that exists already is PENNON_INVALID_ARGUMENT, unless `may_exist`. */
PENNON_API PENNON_NODISCARD pennon_status pennon_catalog_create_namespace(pennon_catalog *catalog,
                                                                          const char *const *levels,
                                                                          uint64_t level_count,
                                                                          int may_exist,
                                                                          pennon_error *error);

/* Removes an empty namespace. An unknown one is PENNON_NOT_FOUND, unless `may_be_missing`. */
PENNON_API PENNON_NODISCARD pennon_status pennon_catalog_drop_namespace(pennon_catalog *catalog,
                                                                        const char *const *levels,
                                                                        uint64_t level_count,
                                                                        int may_be_missing,
                                                                        pennon_error *error);

/* Removes a table with all its versions. `table_id` is the levels of its namespace, followed by its
 * name. A directory catalog deletes the files, a REST catalog's server decides, and Polaris leaves
 * them. An unknown table is PENNON_NOT_FOUND, unless `may_be_missing`. */
PENNON_API PENNON_NODISCARD pennon_status pennon_catalog_drop_table(pennon_catalog *catalog,
                                                                    const char *const *table_id,
                                                                    uint64_t table_id_count,
                                                                    int may_be_missing,
                                                                    pennon_error *error);

PENNON_END_DECLS

#endif
