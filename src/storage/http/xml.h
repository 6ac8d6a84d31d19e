/* Enough XML for the replies of object stores: elements and text. A document type is refused, so
 * there are no entities but the predefined ones. */
#ifndef PN_STORAGE_HTTP_XML_H
#define PN_STORAGE_HTTP_XML_H

#include "base/text.h"

typedef struct pn_xml {
    const char *name;
    const char *text; /* decoded; empty if there are children */
    struct pn_xml *first_child, *next;
} pn_xml;

/* `text` ends with a NUL. A document that is malformed or cut short is PENNON_STORAGE. */
PN_STATUS pn_xml_parse(const char *text, pn_arena *arena, const pn_xml **root, pennon_error *error);

/* The first child of that name, and its text. Both give NULL if there is none, or no parent. */
const pn_xml *pn_xml_child(const pn_xml *parent, const char *name);
const char *pn_xml_text(const pn_xml *parent, const char *name);

/* Adds an element that holds text. */
void pn_xml_add(pn_text *out, const char *name, const char *text);

#endif
