#include "common/net/tls_certificate.h"

#include <openssl/err.h>
#include <stdio.h>
#include <string.h>

const char *access_level_name(AccessLevel access_level) {
    return (const char *[]){"none", "client", "operator", "peer"}[access_level];
}

const char *openssl_problem(void) {
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return reason ? reason : "TLS failed";
}

// False unless the subject has exactly one such field, so that no two readers can disagree.
static bool subject_field(const X509 *certificate, int field, char text[TLS_NAME_BYTES]) {
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, field, -1);
    text[0] = '\0';
    if (index < 0 || X509_NAME_get_index_by_NID(subject, field, index) >= 0)
        return false;
    unsigned char *utf8 = NULL;
    int len =
        ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    bool is_whole = len >= 0 && snprintf(text, TLS_NAME_BYTES, "%.*s", len, utf8) == len;
    OPENSSL_free(utf8);
    return is_whole;
}

AccessLevel certificate_access(const X509 *certificate) {
    char unit[TLS_NAME_BYTES];
    if (subject_field(certificate, NID_organizationalUnitName, unit))
        for (AccessLevel access_level = ACCESS_CLIENT; access_level <= ACCESS_PEER; access_level++)
            if (strcmp(unit, access_level_name(access_level)) == 0)
                return access_level;
    return ACCESS_NONE;
}

int64_t unix_time_s(const ASN1_TIME *time) {
    struct tm parts = {0};
    return time && ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

uint64_t digest_number(const unsigned char *digest) {
    uint64_t number = 0;
    for (size_t at = 0; at < sizeof number; at++)
        number = number << 8 | digest[at];
    return number;
}

void certificate_identity(const X509 *certificate, TlsIdentity *identity) {
    *identity = (TlsIdentity){.expires_at_s = unix_time_s(X509_get0_notAfter(certificate))};
    subject_field(certificate, NID_commonName, identity->name);
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!X509_NAME_digest(X509_get_subject_name(certificate), EVP_sha256(), digest, NULL))
        return;
    identity->id = digest_number(digest) | 1;
    identity->access_level = certificate_access(certificate);
}

X509 *first_to_expire(STACK_OF(X509) * chain) {
    X509 *first = sk_X509_value(chain, 0);
    for (int index = 1; index < sk_X509_num(chain); index++) {
        X509 *other = sk_X509_value(chain, index);
        if (ASN1_TIME_compare(X509_get0_notAfter(other), X509_get0_notAfter(first)) < 0)
            first = other;
    }
    return first;
}
