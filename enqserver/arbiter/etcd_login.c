#include "enqserver/arbiter/etcd_login.h"

#include "common/base/limits.h"
#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <unistd.h>

#define NO_USERS "authentication is not enabled"

// NULL unless the text is one line of UTF-8 with both parts.
static char *request_of(const char *text, size_t len) {
    const char *end = text + len;
    text += text_byte_order_mark_len(text);
    while (end > text && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    const char *colon = strchr(text, ':');
    if (!colon || colon == text || colon + 1 == end || text + strcspn(text, "\r\n") != end)
        return NULL;
    json_t *login = json_pack("{s:s%, s:s%}", "name", text, (size_t)(colon - text), "password",
                              colon + 1, (size_t)(end - colon - 1));
    char *body = login ? json_dumps(login, JSON_COMPACT) : NULL;
    json_decref(login);
    return body;
}

char *etcd_login_request(const char *path, const char **problem) {
    char text[ETCD_CREDENTIALS_BYTES_MAX + 2] = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t len = file < 0 ? -1 : read(file, text, sizeof text - 1);
    *problem = len < 0 ? strerrordesc_np(errno) : NULL;
    if (file >= 0)
        close(file);
    if (len > ETCD_CREDENTIALS_BYTES_MAX)
        *problem = "the file is too long";
    char *body = *problem ? NULL : request_of(text, (size_t)len);
    if (!body && !*problem)
        *problem = "expected the one line NAME:PASSWORD, in UTF-8";
    return body;
}

// It goes into a header.
static bool is_token(const char *text) {
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at))
            return false;
    return *text != '\0';
}

char *etcd_login_token(long http_status, Bytes body, EtcdAnswer *failure) {
    if (http_status != HTTP_OK) {
        *failure = etcd_refusal(http_status, body);
        return strstr(failure->problem, NO_USERS) ? strdup("") : NULL;
    }
    json_t *reply = json_loadb((const char *)body.data, body.len, 0, NULL);
    const char *text = json_string_value(json_object_get(reply, "token"));
    char *token = text && is_token(text) ? strdup(text) : NULL;
    json_decref(reply);
    *failure = etcd_problem("the login failed", bytes_of_string("the reply has no token"));
    return token;
}
