#include "common/net/tls_trust.h"

#include "common/net/tls_certificate.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

typedef enum {
    SIGNER_UNKNOWN,
    SIGNER_WRONG, // An authority has the issuer's name, but not its key.
    SIGNER_KNOWN,
} Signer;

static Signer find_signer(X509_CRL *list, STACK_OF(X509) * candidates, Signer so_far) {
    for (int index = 0; index < sk_X509_num(candidates) && so_far != SIGNER_KNOWN; index++) {
        X509 *candidate = sk_X509_value(candidates, index);
        if (X509_NAME_cmp(X509_get_subject_name(candidate), X509_CRL_get_issuer(list)) == 0)
            so_far = X509_CRL_verify(list, X509_get0_pubkey(candidate)) == 1 ? SIGNER_KNOWN
                                                                             : SIGNER_WRONG;
    }
    return so_far;
}

static Signer signer_of(X509_CRL *list, const Trust *trust, STACK_OF(X509) * own_chain) {
    return find_signer(list, own_chain, find_signer(list, trust->authorities, SIGNER_UNKNOWN));
}

static bool is_older(const X509_CRL *list, const X509_CRL *other) {
    ASN1_INTEGER *number = X509_CRL_get_ext_d2i(list, NID_crl_number, NULL, NULL);
    ASN1_INTEGER *other_number = X509_CRL_get_ext_d2i(other, NID_crl_number, NULL, NULL);
    int order = number && other_number ? ASN1_INTEGER_cmp(number, other_number)
                                       : ASN1_TIME_compare(X509_CRL_get0_lastUpdate(list),
                                                           X509_CRL_get0_lastUpdate(other));
    ASN1_INTEGER_free(number);
    ASN1_INTEGER_free(other_number);
    return order < 0;
}

// Why the lists of `trust` cannot take the place of `old`, or NULL.
static const char *why_no_successor(const Trust *trust, const X509_CRL *old) {
    const char *why = "it is missing, or lacks the list of an authority that had one";
    for (int index = 0; why && index < sk_X509_CRL_num(trust->lists); index++) {
        const X509_CRL *list = sk_X509_CRL_value(trust->lists, index);
        if (X509_CRL_cmp(list, old) == 0) // Compares the issuers.
            why = is_older(list, old) ? "it is older than the one in use" : NULL;
    }
    return why;
}

bool trust_load(Trust *trust, const PemFiles *files, STACK_OF(X509) * own_chain,
                const Trust *before) {
    *trust = (Trust){sk_X509_new_null(), sk_X509_CRL_new_null()};
    if (!trust->authorities || !trust->lists)
        return pem_files_refuse(files, PEM_CA, strerror(ENOMEM));
    if (!pem_files_parse(files, PEM_CA, trust->authorities, trust->lists) ||
        (files->content[PEM_CRL] && !pem_files_parse(files, PEM_CRL, NULL, trust->lists)))
        return false;
    for (int index = 0; index < sk_X509_CRL_num(trust->lists); index++)
        if (signer_of(sk_X509_CRL_value(trust->lists, index), trust, own_chain) == SIGNER_WRONG)
            return pem_files_refuse(files, PEM_CRL, "its signature is not its authority's");
    for (int index = 0; index < sk_X509_CRL_num(before->lists); index++) {
        X509_CRL *old = sk_X509_CRL_value(before->lists, index);
        const char *why = why_no_successor(trust, old);
        if (why && signer_of(old, trust, own_chain) == SIGNER_KNOWN)
            return pem_files_refuse(files, PEM_CRL, why);
    }
    return true;
}

void trust_free(Trust *trust) {
    sk_X509_pop_free(trust->authorities, X509_free);
    sk_X509_CRL_pop_free(trust->lists, X509_CRL_free);
}

// An authority's certificate may be issued anew for the same key.
static bool has_authority(const Trust *trust, const X509 *root) {
    for (int index = 0; index < sk_X509_num(trust->authorities); index++) {
        const X509 *authority = sk_X509_value(trust->authorities, index);
        if (X509_subject_name_cmp(authority, root) == 0 &&
            ASN1_STRING_cmp(X509_get0_pubkey_bitstr(authority), X509_get0_pubkey_bitstr(root)) == 0)
            return true;
    }
    return false;
}

int trust_judge(const Trust *trust, STACK_OF(X509) * chain) {
    int length = sk_X509_num(chain);
    if (length <= 0 || !has_authority(trust, sk_X509_value(chain, length - 1)))
        return X509_V_ERR_CERT_UNTRUSTED;
    for (int link = 0; link < length; link++)
        for (int index = 0; index < sk_X509_CRL_num(trust->lists); index++)
            if (X509_CRL_get0_by_cert(sk_X509_CRL_value(trust->lists, index), NULL,
                                      sk_X509_value(chain, link)) == 1)
                return X509_V_ERR_CERT_REVOKED;
    return X509_V_OK;
}

// A sum, so that the order in the files does not matter.
void trust_summarize(const Trust *trust, TlsSummary *summary) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    for (int index = 0; index < sk_X509_num(trust->authorities); index++)
        if (X509_pubkey_digest(sk_X509_value(trust->authorities, index), EVP_sha256(), digest,
                               NULL))
            summary->trust_digest += digest_number(digest);
    for (int index = 0; index < sk_X509_CRL_num(trust->lists); index++) {
        X509_CRL *list = sk_X509_CRL_value(trust->lists, index);
        int revoked = sk_X509_REVOKED_num(X509_CRL_get_REVOKED(list));
        if (revoked > 0 && X509_CRL_digest(list, EVP_sha256(), digest, NULL)) {
            summary->revoked += (uint64_t)revoked;
            summary->trust_digest += digest_number(digest);
        }
        int64_t at_s = unix_time_s(X509_CRL_get0_nextUpdate(list));
        if (expires_before(at_s, &summary->expiry))
            summary->expiry = (Expiry){at_s, "the revocation list"};
    }
}
