/* The handlers that routes.c lists. docs/openapi.yaml describes them. */
#pragma once

#include "server/server.h"
#include "session/errand.h"

extern const struct route routes[];
void routes_put_error(const char *path, unsigned status, const char *message, struct node reply);

typedef bool handler(struct request *request, struct err *e);
handler route_run;
handler route_chat_start, route_chat_status, route_chat_message, route_chat_cancel, route_chat_end;
handler route_session_list, route_session_report, route_retention, route_cleanup, route_reconcile;
handler route_corpus_list, route_corpus_create, route_corpus_report, route_corpus_query;
handler route_task_list, route_task;
handler route_openai_models, route_openai_completions, route_openai_embeddings;
handler route_asset, route_config, route_capabilities, route_validation_list, route_validation_run;
handler route_session_transcript, route_corpus_files;
handler route_ledger, route_ledger_records, route_ledger_verify, route_receipt;

typedef bool filler(struct request *request, struct node reply, struct err *e);
/* For a GET whose reply is content, which the scan of a session that is ending may find. */
MUST bool routes_send_content(struct request *request, filler *fill, struct err *e);
/* Wipes the request, ends an errand that has gone well if `done`, and gives up its engine. */
MUST bool routes_conclude_errand(struct request *request, struct errand *errand,
                                 const char *operation, bool done, struct err *e);
/* The same, and then sends the verdict as the second half of a reply, if the first has gone. */
MUST bool routes_finish_errand(struct request *request, struct errand *errand,
                               const char *operation, bool done, struct err *e);
