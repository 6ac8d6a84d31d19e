/* Schemas as JSON, in the form that docs/schemas.md defines. Nothing of a schema is lost. */
#ifndef PN_ARROW_SCHEMA_JSON_H
#define PN_ARROW_SCHEMA_JSON_H

#include "arrow/type.h"
#include "base/wire/json.h"

/* NULL when memory runs out. */
json_t *pn_schema_to_json(const pn_field *schema);

/* `json` is not trusted. */
PN_STATUS pn_schema_from_json(pn_arena *arena, const json_t *json, pn_field *out,
                              pennon_error *error);

#endif
