/* Changing __manifest, the table in which a directory catalog records its objects. */
#ifndef PN_WRITE_DIRECTORY_EDITOR_H
#define PN_WRITE_DIRECTORY_EDITOR_H

#include "catalog/directory_manifest.h"

/* A pn_manifest_editor. */
PN_STATUS pn_edit_directory_manifest(const pn_manifest_edit *edit, pn_outcome *outcome,
                                     pennon_error *error);

#endif
