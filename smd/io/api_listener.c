#include "smd/io/api_listener.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "smd/features/api/exchange.h"
#include "smd/features/api/settings.h"
#include "smd/io/http_server.h"

static const struct http_limits limits = {
    .connections = 256,
    .connections_per_address = 128,
    .patience = 25 * SECOND, /* no usual interval of polling, which would race with the close */
    .body = API_BODY_MAX,
    .buffered = 256 * MEBIBYTE,
    .keep_alive = true,
};

/* An exchange on its way between the two threads. */
struct errand {
    struct exchange exchange; /* first, as its order is in that */
    struct api_listener *api;
    struct http_client *client;
    struct errand *prev, *next;
};

/* What the owner has for the listener's thread. */
struct mail {
    struct errand *done;
    struct certificate *certificate;
    bool stop;
};

struct api_listener {
    /* The owner's. */
    struct config *config;   /* the latest that was taken up */
    struct endpoint serving; /* as configured when it began to listen */
    bool has_tls;
    time_t expires;
    pthread_t thread;

    struct http_server *server; /* NULL until it listens, and then the thread's */
    int wake, wake_owner;

    pthread_mutex_t lock; /* of the rest */
    struct errand *arrived;
    struct mail mail;
};

static void end_errand(struct errand *errand)
{
    http_respond(errand->client, exchange_end(&errand->exchange));
    free(errand);
}

static void on_done(struct order *order)
{
    struct errand *errand = (struct errand *)order;
    struct api_listener *api = errand->api;

    pthread_mutex_lock(&api->lock);
    DL_APPEND(api->mail.done, errand);
    pthread_mutex_unlock(&api->lock);
    eventfd_write(api->wake, 1);
}

static void on_request(void *context, struct http_client *client,
                       const struct http_request *request)
{
    struct errand *errand = xcalloc(1, sizeof(*errand));
    struct api_listener *api = context;

    *errand = (struct errand){.exchange.order.done = on_done, .api = api, .client = client};
    if (!exchange_begin(&errand->exchange, request)) {
        end_errand(errand);
        return;
    }
    pthread_mutex_lock(&api->lock);
    DL_APPEND(api->arrived, errand);
    pthread_mutex_unlock(&api->lock);
    eventfd_write(api->wake_owner, 1);
}

/* Returns whether to go on. */
static bool read_mail(struct api_listener *api)
{
    struct errand *errand, *following;
    eventfd_t count;

    eventfd_read(api->wake, &count);
    pthread_mutex_lock(&api->lock);
    struct mail mail = api->mail;
    api->mail = (struct mail){0};
    pthread_mutex_unlock(&api->lock);
    if (mail.certificate)
        http_server_renew(api->server, mail.certificate);
    DL_FOREACH_SAFE (mail.done, errand, following)
        end_errand(errand);
    return !mail.stop;
}

static void *serve(void *context)
{
    struct api_listener *api = context;
    struct pollfd polled[] = {{api->wake, POLLIN, 0}, {http_server_fd(api->server), POLLIN, 0}};

    for (;;) {
        bool goes_on = read_mail(api);
        usec_t now = clock_now(), due = http_server_step(api->server, now, true);

        if (!goes_on)
            return NULL;
        poll(polled, COUNT_OF(polled), due == NEVER ? -1 : (int)((due - now + MSEC - 1) / MSEC));
    }
}

struct api_listener *api_listener_new(int wake)
{
    struct api_listener *api = xcalloc(1, sizeof(*api));

    api->wake_owner = wake;
    api->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    pthread_mutex_init(&api->lock, NULL);
    return api;
}

static bool has_expired(const struct api_listener *api)
{
    return api->has_tls && time(NULL) > api->expires;
}

bool api_listener_is_stale(const struct api_listener *api, const struct config *config)
{
    return (api->server || api_settings(config)->api_listen.port) &&
           (config != api->config || has_expired(api));
}

/* The socket, once it is open, stays as it is. */
static bool needs_restart(const struct api_listener *api, const struct api_settings *settings)
{
    return api->server && (settings->api_listen.port != api->serving.port ||
                           strcmp(settings->api_listen.host, api->serving.host) != 0 ||
                           !settings->api_certificate_file == api->has_tls);
}

bool api_listener_prepare(const struct api_listener *api, const struct config *config,
                          struct api_setup *setup, struct error *error)
{
    const struct api_settings *settings = api_settings(config);
    const struct endpoint *endpoint = &settings->api_listen;
    const char *chain = settings->api_certificate_file, *key = settings->api_key_file;
    int code = api->server
                   ? 0
                   : address_resolve(endpoint->host, endpoint->port, AF_UNSPEC, &setup->address);

    setup->certificate = NULL;
    if (code)
        return fail_with(error, "cannot find the address %s: %s", endpoint->host,
                         gai_strerror(code));
    if (!chain != !key)
        return fail_with(error, "api_certificate_file and api_key_file go together");
    if (chain)
        return (setup->certificate = certificate_load(chain, key, error)) != NULL;
    return api->server || address_is_loopback(&setup->address) ||
           fail_with(error, "%s is not a loopback address, so it needs api_certificate_file",
                     endpoint->host);
}

/* Takes the certificate. */
static bool start(struct api_listener *api, const struct api_setup *setup, struct error *error)
{
    struct http_server *server =
        http_server_open(&setup->address, &limits, setup->certificate, on_request, api);
    int cause = errno;

    certificate_free(setup->certificate);
    if (!server)
        return fail_with(error, "cannot listen at %s: %s", address_text(&setup->address).text,
                         strerror(cause));
    api->server = server;
    api->has_tls = setup->certificate != NULL;
    cause = pthread_create(&api->thread, NULL, serve, api);
    if (cause) {
        api->server = NULL;
        return fail_with(error, "cannot start a thread: %s", strerror(cause));
    }
    pthread_setname_np(api->thread, "smd api");
    return true;
}

static void renew(struct api_listener *api, struct certificate *certificate)
{
    pthread_mutex_lock(&api->lock);
    struct certificate *unread = api->mail.certificate;
    api->mail.certificate = certificate;
    pthread_mutex_unlock(&api->lock);
    certificate_free(unread);
    eventfd_write(api->wake, 1);
}

bool api_listener_take_up(struct api_listener *api, struct config *config,
                          const struct api_setup *setup, struct error *error)
{
    const struct api_settings *settings = api_settings(config);

    if (setup->certificate)
        api->expires = setup->certificate->expires;
    if (!api->server) {
        if (!start(api, setup, error))
            return false;
        api->serving = settings->api_listen;
    } else if (api->has_tls && setup->certificate) {
        renew(api, setup->certificate);
    } else {
        certificate_free(setup->certificate);
    }
    if (config != api->config && needs_restart(api, settings))
        log_warning("the change to api_listen, or to whether it has a certificate, takes effect at "
                    "the next start");
    config_hold(config);
    config_free(api->config);
    api->config = config;
    /* It is served all the same, since most clients of UFM do not check it. */
    return !has_expired(api) || fail_with(error, "its certificate has expired");
}

usec_t api_listener_step(struct api_listener *api, struct control *control, usec_t now)
{
    struct errand *arrived, *errand;

    pthread_mutex_lock(&api->lock);
    arrived = api->arrived;
    api->arrived = NULL;
    pthread_mutex_unlock(&api->lock);
    DL_FOREACH (arrived, errand)
        order_submit(control, now, &errand->exchange.order);
    return arrived ? now : NEVER;
}

void api_listener_stop(struct api_listener *api)
{
    if (!api || !api->server)
        return;
    pthread_mutex_lock(&api->lock);
    api->mail.stop = true;
    pthread_mutex_unlock(&api->lock);
    eventfd_write(api->wake, 1);
    pthread_join(api->thread, NULL);
}
