#include "deploy/enqctl/web/secret.h"

#include "common/base/text.h"
#include "deploy/enqctl/frame/output.h"
#include "deploy/enqctl/frame/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *new_text(Ctl *ctl) {
    return ctl_format(ctl, "%08x%08x%08x%08x", random_number(), random_number(), random_number(),
                      random_number());
}

// Closes the file. False on failure, with errno.
static bool write_line(int file, const char *text) {
    bool is_written = file >= 0 && dprintf(file, "%s\n", text) > 0;
    return file >= 0 && close(file) == 0 && is_written;
}

static Bytes trimmed(const char *content, size_t len) {
    size_t mark = text_byte_order_mark_len(content);
    Bytes text = bytes_of(content + mark, len - mark);
    while (text.len > 0 && isspace(text.data[0]))
        text = bytes_of(text.data + 1, text.len - 1);
    while (text.len > 0 && isspace(text.data[text.len - 1]))
        text.len--;
    return text;
}

// It travels in a header.
static bool is_usable(Bytes text) {
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] > '~')
            return false;
    return text.len >= WEB_SECRET_BYTES_MIN && text.len <= WEB_SECRET_BYTES_MAX;
}

static const char *read_text(Ctl *ctl, const char *path) {
    if (access(path, F_OK) != 0 &&
        !write_line(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), new_text(ctl)))
        ctl_fail_usage(ctl, "cannot create %s: %s", path, strerror(errno));
    char content[2 * WEB_SECRET_BYTES_MAX] = "";
    struct stat about;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = file >= 0 && fstat(file, &about) == 0 ? read(file, content, sizeof content) : -1;
    if (len < 0)
        ctl_fail_usage(ctl, "cannot read %s: %s", path, strerror(errno));
    close(file);
    if (about.st_mode & (S_IROTH | S_IWOTH))
        ctl_fail_usage(ctl, "%s is open to every user, so it keeps no secret; use chmod o=", path);
    Bytes text = trimmed(content, (size_t)len);
    if (!is_usable(text))
        ctl_fail_usage(ctl, "%s must hold one line of %d to %d printable ASCII characters", path,
                       WEB_SECRET_BYTES_MIN, WEB_SECRET_BYTES_MAX);
    return ctl_format(ctl, "%.*s", BYTES_ARGS(text));
}

Secret secret_choose(Ctl *ctl) {
    const char *path = option_text(ctl, "--secret-file", NULL);
    if (!path && !ctl->config->tls.cert)
        return (Secret){0};
    const char *text = path ? read_text(ctl, path) : new_text(ctl);
    Secret secret = {.is_required = true, .to_print = path ? NULL : text, .path = path};
    SHA256((const unsigned char *)text, strlen(text), secret.digest);
    return secret;
}

void secret_hand_out(Ctl *ctl, Secret *secret) {
    if (!secret->to_print || (isatty(STDOUT_FILENO) && !ctl->json))
        return;
    const char *folder = getenv("XDG_RUNTIME_DIR") ? getenv("XDG_RUNTIME_DIR") : getenv("TMPDIR");
    char *path = ctl_format(ctl, "%s/enq-web-XXXXXX", folder && *folder ? folder : "/tmp");
    secret->is_file_temporary = write_line(mkostemp(path, O_CLOEXEC), secret->to_print);
    secret->to_print = NULL;
    if (secret->is_file_temporary)
        secret->path = path;
    else // /metrics is still of use.
        ctl_note(ctl, "nobody can open the page; give --secret-file. Cannot write %s: %s", path,
                 strerror(errno));
}

void secret_withdraw(const Secret *secret) {
    if (secret->is_file_temporary)
        unlink(secret->path);
}

bool secret_admits(const Secret *secret, const char *offered) {
    if (!secret->is_required || !offered)
        return !secret->is_required;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)offered, strlen(offered), digest);
    return CRYPTO_memcmp(digest, secret->digest, sizeof digest) == 0;
}
