/* What the files of this folder share, and what other clouds borrow from AWS. */
#ifndef PN_STORAGE_CLOUD_AWS_AWS_H
#define PN_STORAGE_CLOUD_AWS_AWS_H

#include "storage/cloud/credentials.h"

/* signature.c */

typedef struct pn_aws_signer {
    const pn_settings *key; /* PN_SET_KEY_ID, PN_SET_KEY and maybe PN_SET_TOKEN */
    const char *region, *service;
    const char *payload;      /* what stands for the body; NULL: its digest */
    const char *token_header; /* NULL: the usual one */
} pn_aws_signer;

/* Adds the headers of Signature Version 4. The URL's parameters are in order, each with its "=". */
PN_STATUS pn_aws_sign(const pn_aws_signer *signer, pn_http_request *request, pennon_error *error);

/* Adds the likes of "https://sts" and ".eu-west-1.amazonaws.com". */
void pn_add_aws_host(pn_text *url, const char *start, const char *region);
bool pn_is_aws_region(const char *text);

/* credentials.c */

PN_STATUS pn_find_aws_credentials(pn_fetch *fetch);
/* Each may be NULL, which is an error for the first two. */
PN_STATUS pn_aws_keep_key(pn_fetch *fetch, const char *id, const char *key, const char *token,
                          const char *expiry);
/* From the last reply, in JSON, or from an element of one in XML. */
PN_STATUS pn_aws_keep_json_key(pn_fetch *fetch);
PN_STATUS pn_aws_keep_xml_key(pn_fetch *fetch, const pn_xml *parent);
PN_STATUS pn_aws_keep_environments_key(pn_fetch *fetch);

/* metadata.c */

PN_STATUS pn_aws_ask_container(pn_fetch *fetch);
PN_STATUS pn_aws_ask_instance(pn_fetch *fetch);

/* s3.c. Google Cloud Storage speaks the same protocol. */

/* Adds what follows the bucket in a URL. */
void pn_s3_add_target(pn_text *url, const pn_storage_call *call);
PN_STATUS pn_s3_read_page(pn_storage_call *call, pn_listing_page *page, pennon_error *error);
void pn_s3_list_parts(const pn_storage_call *call, const pn_part_receipt *parts, size_t count,
                      pn_text *body);
/* Of a resolved call to any service. */
bool pn_call_is_for_s3_express(const pn_storage_call *call);

/* s3_headers.c */

PN_STATUS pn_s3_check_writable(const pn_settings *settings, pennon_error *error);
/* Those for conditions, encryption and checksums. */
PN_STATUS pn_s3_add_headers(pn_storage_call *call, pennon_error *error);
/* The element that holds a part's checksum. */
const char *pn_s3_checksum_element(const pn_settings *settings);

#endif
