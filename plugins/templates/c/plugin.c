#include <stdlib.h>

#include "outweigh.h"

typedef struct {
    ow_handle request, suits_long;
    int64_t long_request;
} fit;

static void *open_fit(const void *context, const ow_host *host, ow_call *call) {
    (void)context;
    fit *self = malloc(sizeof *self);
    if (!self) {
        host->fail(call, ow_string("out of memory"));
        return NULL;
    }
    self->request = host->field(call, "state.request", OW_TEXT);
    self->suits_long = host->field(call, "option.suits_long", OW_BOOLEAN);
    self->long_request = host->integer(call, host->setting(call, "long_request", OW_INTEGER));
    return self;
}

static void score_fit(const void *opened, const ow_host *host, ow_call *call) {
    const fit *self = opened;
    bool is_long = (int64_t)host->text(call, self->request).length > self->long_request;
    host->give_number(call, is_long == host->boolean(call, self->suits_long) ? 1.0 : 0.0);
}

static const ow_definition fit_scorer = {
    .size = sizeof(ow_definition),
    .name = "fit",
    .description = "Long requests want thorough answers.",
    .role = OW_SCORER,
    .open = open_fit,
    .run = score_fit,
    .close = free,
};

const ow_plugin *outweigh_plugin(void) {
    static const ow_definition *const definitions[] = {&fit_scorer, NULL};
    static const ow_plugin plugin = {
        OW_PLUGIN_HEAD,
        .name = "brevity",
        .version = "0.1.0",
        .settings_schema = "{\"properties\": {\"long_request\": {\"type\": \"integer\", \"default\": 80}},"
                           " \"additionalProperties\": false}",
        .definitions = definitions,
    };
    return &plugin;
}
