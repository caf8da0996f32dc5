#include "smd/io/certificate.h"

#include <errno.h>
#include <gnutls/x509.h>

#include "smd/io/config_files.h"

static bool read_pem(const char *path, char **text, struct error *error)
{
    return read_text_file(path, MEBIBYTE, text, error) &&
           (*text || fail_with(error, "%s: %s", path, strerror(ENOENT)));
}

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

/* Returns GnuTLS's code. */
static int parse(struct certificate *certificate)
{
    gnutls_datum_t chain = datum_of(certificate->chain), key = datum_of(certificate->key);
    gnutls_x509_crt_t *list;
    unsigned count;
    int code = gnutls_certificate_allocate_credentials(&certificate->credentials);

    if (code >= 0)
        code = gnutls_certificate_set_x509_key_mem(certificate->credentials, &chain, &key,
                                                   GNUTLS_X509_FMT_PEM);
    if (code >= 0)
        code = gnutls_certificate_get_x509_crt(certificate->credentials, 0, &list, &count);
    if (code < 0)
        return code;
    certificate->expires = gnutls_x509_crt_get_expiration_time(list[0]);
    while (count)
        gnutls_x509_crt_deinit(list[--count]);
    gnutls_free(list);
    return 0;
}

struct certificate *certificate_load(const char *chain_path, const char *key_path,
                                     struct error *error)
{
    struct certificate *certificate = certificate_hold(xcalloc(1, sizeof(*certificate)));

    if (read_pem(chain_path, &certificate->chain, error) &&
        read_pem(key_path, &certificate->key, error)) {
        int code = parse(certificate);

        if (code == 0)
            return certificate;
        fail_with(error, "cannot use the certificate %s with the key %s: %s", chain_path, key_path,
                  gnutls_strerror(code));
    }
    certificate_free(certificate);
    return NULL;
}

struct certificate *certificate_hold(struct certificate *certificate)
{
    if (certificate)
        certificate->holders++;
    return certificate;
}

void certificate_free(struct certificate *certificate)
{
    if (!certificate || --certificate->holders)
        return;
    if (certificate->credentials)
        gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate->chain);
    free(certificate->key);
    free(certificate);
}
