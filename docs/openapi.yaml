openapi: 3.1.0
info:
  title: tacet serve
  version: 0.1.0
  description: See api.md. Replies may gain keys, and streams may gain types of event.
servers:
  - url: http://127.0.0.1:3333
security:
  - {}
  - token: []

paths:
  /api/health:
    get:
      summary: Whether the server is up
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema:
                required: [status, service, version]
                properties: {status: {const: ok}, service: &text {type: string}, version: *text}
        default: &error {$ref: "#/components/responses/Error"}
  /api/startup-status:
    get:
      summary: What reconciliation found when the server started
      responses:
        "200":
          description: A tally for each kind of object.
          content:
            application/json:
              schema:
                required: [sessions, corpora]
                additionalProperties: {$ref: "#/components/schemas/Tally"}
        default: *error
  /api/models:
    get:
      summary: The models, each opened and checked
      responses:
        "200":
          description: An unsound model is listed, and is not selectable.
          content: {application/json: {schema: {$ref: "#/components/schemas/Models"}}}
        default: *error
  /api/config:
    get:
      summary: The server's settings
      responses:
        "200":
          description: "`problem` says why the file, as it is now, would not load."
          content:
            application/json:
              schema:
                required: [path, found, problem, state_folder, default_mode, max_engines, chat_idle_seconds]
                properties: {path: *text, problem: {type: [string, "null"]}, state_folder: *text}
        default: *error
  /api/capabilities:
    get:
      summary: What this machine lets tacet promise
      responses:
        "200":
          description: As a report's `platform_capability_matrix`.
          content:
            application/json:
              schema:
                required: [capabilities]
                properties:
                  capabilities:
                    type: array
                    items:
                      required: [capability_id, current_status, evidence_level, claim_boundary]
                      properties: {current_status: {enum: [active, not_present, missing]}, fix: *text}
        default: *error
  /api/validations:
    get:
      summary: The scorecards that are kept for each model, oldest first
      responses:
        "200":
          description: "`problem` says why a model's history cannot be read."
          content:
            application/json:
              schema:
                required: [models]
                properties:
                  models:
                    type: array
                    items:
                      required: [model_id, scorecards, history, problem]
                      properties: {scorecards: {type: array, items: {$ref: "#/components/schemas/Scorecard"}}}
        default: *error
  /api/validations/stream:
    post:
      summary: Validate the wipe, while no other request has an engine
      requestBody:
        content:
          application/json:
            schema:
              properties: {model_id: *text, rounds: {type: integer, minimum: 1, maximum: 1000, default: 3}}
              additionalProperties: false
      responses: &work
        "200":
          description: Steps, then a result or an error. The schema is that of each event's data.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}
        default: *error

  /api/run:
    post:
      summary: One question, in a session of its own
      requestBody: &run
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Run", required: [prompt]}}
      responses:
        "200":
          description: The answer, then the report.
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: *error
  /api/run/stream:
    post:
      summary: The same, as events
      requestBody: *run
      responses: &events
        "200":
          description: The schema is that of each event's data.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}
        default: *error

  /api/chat/start:
    post:
      summary: Open a chat, which holds an engine until it ends
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Run", not: {required: [prompt]}}}
      responses:
        "200":
          description: The chat.
          content: {application/json: {schema: {$ref: "#/components/schemas/Chat"}}}
        default: *error
  /api/chat/{id}/status:
    parameters: &id [{name: id, in: path, required: true, schema: *text}]
    get:
      summary: An open chat
      responses:
        "200":
          description: The chat.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Chat"
                required: [generation_active, runtime_duration_ms, residual_risk]
                properties:
                  generation_active: &flag {type: boolean}
                  runtime_duration_ms: &count {type: integer, minimum: 0}
                  residual_risk: *text
        default: *error
  /api/chat/{id}/message/stream:
    parameters: *id
    post:
      summary: One turn
      requestBody:
        required: true
        content:
          application/json:
            schema: {required: [prompt], properties: {prompt: *text}, additionalProperties: false}
      responses: *events
  /api/chat/{id}/cancel:
    parameters: *id
    post:
      summary: Stop the answer; that turn is not kept
      responses:
        "200":
          description: Whether there was one to stop.
          content:
            application/json:
              schema:
                required: [session_id, generation_active, cancel_requested, message]
                properties:
                  session_id: &uuid {type: string, format: uuid}
                  generation_active: *flag
                  cancel_requested: *flag
                  message: *text
        default: *error
  /api/chat/{id}/end:
    parameters: *id
    post:
      summary: End and wipe a chat, also in the middle of an answer
      responses:
        "200":
          description: The report.
          content:
            application/json:
              schema:
                required: [session_id, runtime_stopped, report]
                properties:
                  session_id: *uuid
                  runtime_stopped: *flag
                  report: &report {$ref: "#/components/schemas/Report"}
        default: *error

  /api/sessions:
    get:
      summary: The persistent sessions, newest first
      responses:
        "200":
          description: Those that were cleaned up are listed too.
          content:
            application/json:
              schema:
                required: [sessions]
                properties: {sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}}
        default: *error
  /api/sessions/{id}/transcript:
    parameters: *id
    get:
      summary: What a retained session holds
      responses:
        "200":
          description: As `tacet session show --json`.
          content:
            application/json:
              schema:
                required: [session_id, model, system, turns]
                properties: {session_id: *uuid, system: *text, turns: {$ref: "#/components/schemas/Turns"}}
        default: *error
  /api/sessions/{id}/retention: &retention
    parameters: *id
    post:
      summary: Change how long it is kept
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [retention_policy]
              properties:
                retention_policy: &policy
                  enum: [ephemeral_immediate, retain_until_manual_cleanup, retain_for_duration]
                retain_for_minutes: {type: [integer, "null"], minimum: 0}
              additionalProperties: false
      responses: &outcome
        "200":
          description: Its life cycle, flattened.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
        default: *error
  /api/sessions/{id}/cleanup: &cleanup
    parameters: *id
    post:
      summary: Destroy it, and end the chats that use it
      requestBody:
        content:
          application/json:
            schema:
              properties:
                with_sessions:
                  type: boolean
                  description: For a corpus. Also destroy the retained sessions that answered from it.
              additionalProperties: false
      responses: *outcome
  /api/sessions/{id}/reconcile: &reconcile
    parameters: *id
    post:
      summary: Finish any cleanup that is due or was interrupted
      responses: *outcome
  /api/reports/{id}:
    parameters: *id
    get:
      summary: The report of any session that has ended
      responses:
        "200":
          description: From the vault, else from the ledger.
          content: {application/json: {schema: *report}}
        default: *error
  /api/receipts/{id}:
    parameters: *id
    get:
      summary: Proof that a session has ended, or that something was destroyed
      responses:
        "200":
          description: "`tacet log verify` checks `receipt`. `page` is for printing, after a deletion."
          content:
            application/json:
              schema:
                required: [receipt, page]
                properties: {receipt: {type: object}, page: {type: [string, "null"]}}
        default: *error
  /api/ledger:
    get:
      summary: The ledger's size, latest checkpoint and public key, unchecked
      responses:
        "200":
          description: The last two are null until something is signed.
          content:
            application/json:
              schema:
                required: [records, checkpoint_size, has_checkpoint_hook, checkpoint, public_key]
                properties: {records: *count, checkpoint_size: *count, has_checkpoint_hook: *flag}
        default: *error
  /api/ledger/verify:
    post:
      summary: Check the ledger against a key or an earlier checkpoint from elsewhere
      requestBody:
        content:
          application/json:
            schema: {properties: {key: *text, checkpoint: *text}, additionalProperties: false}
      responses:
        "200":
          description: As `tacet log verify --json`, whether it passes or fails.
          content: {application/json: {schema: {required: [valid, error, first_bad_record, records]}}}
        default: *error
  /api/ledger/records:
    post:
      summary: A page of the records that match, oldest first and unchecked
      requestBody:
        content:
          application/json:
            schema:
              properties:
                type: *text
                id: {type: string, description: The id that they are about; a unique prefix will do.}
                offset: *count
                limit: {type: integer, minimum: 0, maximum: 500, default: 100}
              additionalProperties: false
      responses:
        "200":
          description: A line that cannot be read has the type `unreadable`.
          content:
            application/json:
              schema:
                required: [total, records]
                properties: {total: *count, records: {type: array, items: {required: [seq, type]}}}
        default: *error

  /api/corpora:
    get:
      summary: The corpora, in memory and stored
      responses:
        "200":
          description: One that was cleaned up has no name.
          content:
            application/json:
              schema:
                required: [corpora]
                properties: {corpora: {type: array, items: {$ref: "#/components/schemas/Corpus"}}}
        default: *error
    post:
      summary: Make a corpus from files and folders on the server's machine
      requestBody: &by_path
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Ingestion"
              required: [paths]
              properties: {paths: &texts {type: array, items: *text}}
      responses: &ingested
        "200":
          description: The report's warnings name each file that was not read.
          content:
            application/json:
              schema:
                required: [corpus, report]
                properties:
                  corpus: {$ref: "#/components/schemas/Corpus"}
                  report: {$ref: "#/components/schemas/CorpusReport"}
        default: *error
  /api/corpora/upload:
    post:
      summary: Make a corpus from uploads, which are never written to disk in clear
      requestBody: &by_upload
        required: true
        content:
          multipart/form-data:
            schema:
              $ref: "#/components/schemas/Ingestion"
              required: [files]
              properties: {files: {type: array, items: {contentMediaType: application/octet-stream}}}
      responses: *ingested
  /api/corpora/stream:
    post: {summary: "As POST /api/corpora, with progress", requestBody: *by_path, responses: *work}
  /api/corpora/upload/stream:
    post: {summary: "As POST /api/corpora/upload, with progress", requestBody: *by_upload, responses: *work}
  /api/corpora/{id}/files:
    parameters: *id
    get:
      summary: The files of a corpus
      responses:
        "200":
          description: As `tacet corpus list NAME --json`.
          content:
            application/json:
              schema:
                required: [files]
                properties:
                  files:
                    type: array
                    items:
                      required: [source_path, chunk_count, status, note]
                      properties: {status: {enum: [read, unsupported, failed]}}
        default: *error
  /api/corpora/{id}/report:
    parameters: *id
    get:
      summary: What was read, and what was not
      responses:
        "200":
          description: The report.
          content: {application/json: {schema: {$ref: "#/components/schemas/CorpusReport"}}}
        default: *error
  /api/corpora/{id}/query:
    parameters: *id
    post:
      summary: Search a corpus
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [query]
              properties: {query: *text, top_k: &top_k {type: integer, minimum: 1, maximum: 1000, default: 6}}
              additionalProperties: false
      responses:
        "200":
          description: The best passages first.
          content:
            application/json:
              schema:
                required: [corpus_id, corpus_name, embedding_model, query, top_k, results, tacet]
                properties:
                  corpus_id: *uuid
                  corpus_name: *text
                  embedding_model: &maybe_text {type: [string, "null"]}
                  query: *text
                  top_k: *count
                  results: &passages {type: array, items: {$ref: "#/components/schemas/Passage"}}
                  notes: *texts
                  tacet: &privacy {$ref: "#/components/schemas/Privacy"}
        default: *error
  /api/corpora/{id}/retention: *retention
  /api/corpora/{id}/cleanup: *cleanup
  /api/corpora/{id}/reconcile: *reconcile

  /api/agent/tasks:
    get:
      summary: The agent's tasks, newest first
      responses:
        "200":
          description: Those that were cleaned up are listed too.
          content:
            application/json:
              schema:
                required: [tasks]
                properties: {tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}}
        default: *error
  /api/agent/tasks/{id}:
    parameters: *id
    get:
      summary: What a task's model saw, proposed and was allowed
      responses:
        "200":
          description: As from `tacet agent audit --json`.
          content: {application/json: {schema: {$ref: "#/components/schemas/TaskAudit"}}}
        default: *error
  /api/agent/tasks/{id}/diff:
    parameters: *id
    get:
      summary: A task's patch
      responses:
        "200":
          description: Bytes that are not UTF-8 become U+FFFD; `tacet agent diff` has the exact ones.
          content:
            application/json:
              schema:
                required: [patch, files, warnings]
                properties: {patch: *text, files: *texts, warnings: *texts}
        default: *error
  /api/agent/tasks/{id}/retention: *retention
  /api/agent/tasks/{id}/cleanup: *cleanup

  # `tacet proxy` has the routes from here to /services/{id} too, on its API's port.
  /api/context/sessions:
    get:
      summary: The 10,000 sessions that made the latest model calls, newest first
      responses:
        "200":
          description: See inspector.md.
          content:
            application/json:
              schema:
                required: [sessions]
                properties:
                  sessions:
                    type: array
                    items:
                      required: [session, session_binding, provider, model, calls, first_time, last_time, last_pressure]
                      properties: {session: *text, calls: *count, last_pressure: &maybe_count {type: [integer, "null"], minimum: 0}}
        default: *error
  /api/sessions/{id}/context/snapshots:
    parameters: *id
    get:
      summary: A session's calls, oldest first
      description: The id may be a prefix, or a name that a client of this same process gave.
      responses: &calls
        "200":
          description: The objects of `tacet context list --json`.
          content:
            application/json:
              schema: {required: [snapshots], properties: {snapshots: {type: array, items: &model_call {$ref: "#/components/schemas/ModelCall"}}}}
        default: *error
  /api/context/unattributed:
    get:
      summary: The proxied calls that nothing named a session for, among the last 4,000 records
      responses: *calls
  /api/sessions/{id}/context/health:
    parameters: *id
    get:
      summary: A session's health
      responses:
        "200":
          description: The latest call's `health` and `bands`, and the events and findings of every call.
          content:
            application/json:
              schema:
                required: [calls, events, findings]
                properties:
                  events: &notices {type: array, items: {required: [turn, snapshot_id, kind]}}
                  findings: *notices
        default: *error
  /api/context/calls/{id}:
    parameters: *id
    get:
      summary: One call, or a session's latest, with its blocks
      responses:
        "200":
          description: The object of `tacet context show --json`.
          content: {application/json: {schema: {<<: *model_call, required: [blocks]}}}
        default: *error
  /api/context/diff:
    post:
      summary: The blocks that changed between two calls
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [to]
              properties: {to: *text, from: {type: string, description: By default the session's call before.}}
      responses:
        "200":
          description: The object of `tacet context diff --json`.
          content: {application/json: {schema: {required: [from, to, token_change, common_prefix, blocks]}}}
        default: *error
  /api/context/verify:
    get:
      summary: Checks the whole ledger
      responses:
        "200":
          description: The object of `tacet log verify --json`, whether it passes or fails.
          content: {application/json: {schema: {required: [valid, error, first_bad_record, records], properties: {valid: *flag}}}}
        default: *error
  /admin/bindings:
    get:
      summary: The ports that are bound to sessions
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                required: [bindings]
                properties: {bindings: {type: array, items: &binding {required: [port, session_id, session, base_url], properties: {port: *count, session: *uuid}}}}
        default: *error
    post:
      summary: Opens a proxy port whose calls join a session
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [session_id]
              properties:
                session_id: &session_name {type: [string, integer], description: Any name of up to 63 bytes.}
                port: {type: integer, description: By default the first that is free from 19101; 0 for any.}
      responses: &bound
        "200":
          description: "`session` is the id under which the calls are recorded."
          content: {application/json: {schema: *binding}}
        default: *error
  /admin/bindings/{id}:
    parameters: *id
    delete:
      summary: Closes the port with that number, and cancels the calls on it
      responses: *bound
  /plugin.json:
    get:
      summary: The manifest for evorule
      responses:
        "200":
          description: With this server's own address.
          content: {application/json: {schema: {required: [id, version, base_url, contract_version, services]}}}
        default: *error
  /health:
    get:
      summary: Whether the plugin is up
      responses:
        "200":
          description: It is.
          content: {application/json: {schema: {required: [status], properties: {status: {const: ok}}}}}
        default: *error
  /services:
    get:
      summary: The plugin's services
      responses:
        "200":
          description: "`parameters` is a JSON Schema."
          content:
            application/json:
              schema: {required: [services], properties: {services: {type: array, items: {required: [name, description, parameters]}}}}
        default: *error
  /services/{id}:
    parameters: *id
    post:
      summary: Runs context_session_health, context_verify_chain or context_reconcile
      requestBody: {content: {application/json: {schema: {properties: {session_id: *session_name}}}}}
      responses:
        "200":
          description: A session's health, the ledger's check, or a reconciliation.
          content:
            application/json:
              schema:
                oneOf:
                  - required: [calls, events, findings]
                  - required: [valid]
                  - required: [consistent, snapshots, observations, snapshots_without_observation, observations_without_snapshot, gaps]
        default: *error

  /v1/models:
    get:
      summary: The chat and embedding models
      responses:
        "200":
          description: OpenAI's list.
          content:
            application/json:
              schema:
                required: [object, data]
                properties:
                  object: {const: list}
                  data: {type: array, items: {$ref: "#/components/schemas/OpenAIModel"}}
        default: &openai_error {$ref: "#/components/responses/OpenAIError"}
  /v1/models/{id}:
    parameters: *id
    get:
      summary: One model
      responses:
        "200":
          description: The model.
          content: {application/json: {schema: {$ref: "#/components/schemas/OpenAIModel"}}}
        default: *openai_error
  /v1/chat/completions:
    post:
      summary: A completion, in a secure session of its own
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Sampling"
              required: [messages]
              properties:
                model: *text
                messages:
                  type: array
                  items:
                    required: [role, content]
                    properties:
                      role: {enum: [system, developer, user, assistant]}
                      content: {type: [string, array]}
                stream: *flag
                stream_options: {properties: {include_usage: *flag}}
                max_completion_tokens: {type: integer, minimum: 1}
                stop: {type: [string, array, "null"], items: *text, maxItems: 16}
      responses:
        "200":
          description: In a stream, the schema is that of each event's data but the last, `[DONE]`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Completion", required: [usage, tacet]}
            text/event-stream:
              schema:
                anyOf: [{$ref: "#/components/schemas/Completion"}, {$ref: "#/components/schemas/OpenAIError"}]
        default: *openai_error
  /v1/embeddings:
    post:
      summary: Unit vectors, from an engine of their own
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [input]
              properties:
                model: *text
                input: {type: [string, array], items: *text, maxItems: 2048}
                encoding_format: {enum: [float, base64]}
                dimensions: {type: integer, description: Only the model's own.}
      responses:
        "200":
          description: A vector for each input.
          content:
            application/json:
              schema:
                required: [object, model, data, usage, tacet]
                properties:
                  data:
                    type: array
                    items:
                      required: [object, index, embedding]
                      properties: {index: *count, embedding: {type: [array, string]}}
                  usage: {required: [prompt_tokens, total_tokens], additionalProperties: *count}
                  tacet: *privacy
        default: *openai_error

  /:
    get:
      summary: The browser UI
      responses:
        "200": {description: "Its page, compressed if the request accepts gzip.", content: {text/html: {}}}
        default: *error
  /assets/{id}:
    parameters: *id
    get:
      summary: A script, style sheet, font or icon of that page
      responses:
        "200": {description: The file., content: {"*/*": {}}}
        default: *error

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: TACET_TOKEN. The server's own user needs none.}
  responses:
    Error:
      description: It has a `report` too if a session or an ingestion had begun.
      content: {application/json: {schema: {required: [error], properties: {error: *text}}}}
    OpenAIError:
      description: An error in OpenAI's form.
      content: {application/json: {schema: {$ref: "#/components/schemas/OpenAIError"}}}
  schemas:
    ModelCall:
      description: See context.md. What the observation says is null until there is one.
      required: [snapshot_id, seq, session, provider, model, time, context_window, composition, health, bands, findings, cache_miss, status, finish_reason, usage]
      properties:
        context_window: *maybe_count
        status: {enum: [ok, cancelled, error, null]}
        bands: {additionalProperties: {enum: [healthy, warning, critical, overflow, null]}}
        findings: {type: array, items: {required: [kind, text]}}
        cache_miss: {type: [object, "null"], required: [block_index, role, kind, tokens, text]}
    Sampling:
      type: object
      properties:
        max_tokens: {type: integer}
        temperature: {type: number, minimum: 0, maximum: 5}
        top_p: {type: number, minimum: 0, maximum: 1}
        frequency_penalty: &penalty {type: number, minimum: -2, maximum: 2}
        presence_penalty: *penalty
        seed: {type: integer}
    Run:
      $ref: "#/components/schemas/Sampling"
      properties:
        prompt: *text
        system: *text
        mode: &mode {enum: [secure, standard]}
        persistent: {type: boolean, description: Needs standard mode.}
        retain_for_minutes: {type: integer, minimum: 1, description: For a new persistent session.}
        resume: {type: string, description: The id of a retained session to go on with.}
        history: {$ref: "#/components/schemas/Turns", maxItems: 10000, description: Turns that took place elsewhere.}
        model_id: {type: string, description: Empty for the default.}
        corpus_id: {type: string, description: Empty for none.}
        top_k: *top_k
        chat_template: *text
        chat_context_token_budget: {type: integer, minimum: 1}
        chat_context_turn_limit: {type: integer, minimum: 1}
    Turns:
      type: array
      items: {required: [user, assistant], properties: {user: *text, assistant: *text}, additionalProperties: false}
    Scorecard:
      description: See validation.md.
      required: [validated_at, model_id, gate, gate_reasons, stages, recommended_stage, recommendation]
      properties: {gate: {enum: [passed, failed]}, gate_reasons: *texts}
    Answer:
      required: [success, stdout, stderr, truncated, report]
      properties:
        success: *flag
        stdout: *text
        stderr: *text
        truncated: *flag
        reasoning: *text
        sources: *passages
        source_notes: *texts
        report: *report
    Event:
      required: [type]
      oneOf:
        - {required: [message], properties: {type: {enum: [runtime, stderr, error]}, message: *text}}
        - {required: [text], properties: {type: {enum: [model, reasoning, report]}, text: *text}}
        - required: [operation, status, details]
          properties: {type: {const: audit}, operation: *text, status: *text, details: *text}
        - required: [tokens_read, tokens]
          properties: {type: {const: progress}, tokens_read: *count, tokens: *count}
        - required: [sources, source_notes]
          properties: {type: {const: sources}, sources: *passages, source_notes: *texts}
        - required: [label, done, total]
          properties: {type: {const: step}, label: *text, done: *count, total: *count}
        - anyOf: [{required: [scorecard]}, {required: [corpus, report]}]
          properties:
            type: {const: result}
            scorecard: {$ref: "#/components/schemas/Scorecard"}
            corpus: {$ref: "#/components/schemas/Corpus"}
            report: {$ref: "#/components/schemas/CorpusReport"}
        - {required: [success], properties: {type: {const: complete}, success: *flag}}
    Chat:
      required: [session_id, security_mode, persistent, model_id, model_name, corpus_id, corpus_name,
                 runtime_active, turns, grounded_turns, chat_template, chat_context_token_budget,
                 chat_context_turn_limit, history_policy, resolved_template, context_window, last_turn]
      properties:
        session_id: *uuid
        security_mode: *mode
        persistent: *flag
        model_id: *text
        model_name: *text
        corpus_id: *maybe_text
        corpus_name: *maybe_text
        runtime_active: *flag
        turns: *count
        grounded_turns: *count
        chat_template: *text
        chat_context_token_budget: *count
        chat_context_turn_limit: *count
        history_policy: *text
        resolved_template: *text
        context_window: *count
        last_turn: {required: [input_tokens, cached_tokens, output_tokens], additionalProperties: *count}
    Report:
      description: See report.md.
      required: [session_id, verdict, verdict_reasons, started_at, history_stored, backend,
                 security_mode, gpu_layers, process_exited_cleanly, residual_risk, cleanup, lifecycle,
                 session_profile, retrieval, llama_runtime, process_scan, memory_validation,
                 memory_validation_history, platform_capability_matrix, ledger]
      properties:
        session_id: *uuid
        verdict: &verdict {enum: [verified, partial, failed]}
        verdict_reasons: *texts
        started_at: &time {type: string, format: date-time}
        lifecycle: &lifecycle {$ref: "#/components/schemas/Lifecycle"}
    Privacy:
      required: [verdict]
      properties: {verdict: *verdict, session_id: *uuid}
    Retention:
      required: [retention_policy, retention_deadline, cleanup_requested_at, cleanup_completed_at,
                 cleanup_reason, state_note, updated_at]
      properties:
        retention_policy: *policy
        retention_deadline: &maybe_time {type: [string, "null"], format: date-time}
        cleanup_requested_at: *maybe_time
        cleanup_completed_at: *maybe_time
        cleanup_reason:
          enum: [null, ephemeral_policy, manual_operator_request, scheduled_retention_expiry,
                 startup_orphan_reconciliation]
        state_note: *maybe_text
        updated_at: *time
    Lifecycle:
      $ref: "#/components/schemas/Retention"
      required: [state]
      properties:
        state: &state
          enum: [active, abandoned_active, completed_retained, draft, building, ready,
                 ingestion_failed, cleanup_pending, cleanup_succeeded, cleanup_failed, orphaned]
    Outcome:
      $ref: "#/components/schemas/Retention"
      required: [message, lifecycle_state]
      oneOf: [{required: [session_id]}, {required: [corpus_id]}, {required: [task_id]}]
      properties:
        session_id: *uuid
        corpus_id: *uuid
        message: *text
        lifecycle_state: *state
        receipt: {type: object, description: After a cleanup. `tacet log verify` checks it.}
    Session:
      required: [session_id, started_at, security_mode, model_id, model_name, workspace, report_path,
                 artifacts_detected, cleanup_attempted, cleanup_successful, workspace_deleted,
                 report_available, lifecycle]
      properties: {session_id: *uuid, started_at: *time, artifacts_detected: *count, lifecycle: *lifecycle}
    Task:
      required: [task_id, started_at, kind, outcome, model_id, lifecycle]
      properties:
        task_id: *uuid
        started_at: *time
        kind: &task_kind {enum: [run, inspect]}
        outcome: &task_outcome {enum: [unfinished, completed, checks_failed, limit_reached]}
        model_id: *text
        lifecycle: *lifecycle
    TaskAudit:
      required: [task_id, task, workspace, model, kind, outcome, events]
      properties:
        task_id: *uuid
        task: *text
        workspace: *text
        model: *text
        kind: *task_kind
        outcome: *task_outcome
        events:
          type: array
          items:
            description: See formats-vault.md.
            required: [event, seq, time, turn, text]
            properties: {event: *text, seq: *count, time: *time, turn: *count, text: *text}
    Tally:
      required: [scanned, changed, orphaned, abandoned_active, unchanged, notes]
      properties: {notes: *texts}
      additionalProperties: *count
    Validity:
      required: [selectable, validation_status, validation_message]
      properties:
        selectable: *flag
        validation_status: {enum: [ready, missing, invalid, unavailable]}
        validation_message: *maybe_text
    Models:
      required: [default_model_id, runtime, models]
      properties:
        default_model_id: *maybe_text
        runtime: {$ref: "#/components/schemas/Validity"}
        models:
          type: array
          items:
            $ref: "#/components/schemas/Validity"
            required: [id, name, description, model_path, max_tokens, gpu_layers, chat_template,
                       chat_context_token_budget, chat_context_turn_limit, default_selected]
    Ingestion:
      type: object
      required: [name]
      properties:
        name: *text
        persistent: {type: boolean, default: false}
        ocr_enabled: {type: boolean, default: true}
        ocr_languages: *text
    Corpus:
      required: [corpus_id, name, created_at, persistent, source_count, chunk_count, embedding_model,
                 ocr_backend, lifecycle]
      properties:
        corpus_id: *uuid
        name: *maybe_text
        created_at: *time
        persistent: *flag
        source_count: *count
        chunk_count: *count
        embedding_model: *maybe_text
        ocr_backend: *maybe_text
        lifecycle: *lifecycle
    CorpusReport:
      required: [corpus_id, created_at, persistent, files_discovered, files_ingested, files_failed,
                 pdf_pages_seen, pdf_pages_ocrd, chunk_count, ocr_enabled, warnings, lifecycle,
                 residual_risk]
      properties: {corpus_id: *uuid, created_at: *time, verdict: *verdict, warnings: *texts, lifecycle: *lifecycle}
    Passage:
      required: [chunk_id, source_id, source_path, page_number, score, text_preview, text]
      properties:
        source_path: *text
        page_number: {type: [integer, "null"]}
        score: {type: number}
        relevant: *flag
        text: *text
    OpenAIModel:
      required: [id, object, created, owned_by]
      properties: {id: *text, object: {const: model}, created: *count, owned_by: *text}
    Completion:
      required: [id, object, created, model, choices]
      properties:
        object: {enum: [chat.completion, chat.completion.chunk]}
        choices:
          type: array
          items:
            required: [index, finish_reason]
            properties:
              finish_reason: {enum: [null, stop, length]}
              message: &message {properties: {role: {const: assistant}, content: *text, reasoning_content: *text}}
              delta: *message
        usage: {required: [prompt_tokens, completion_tokens, total_tokens], additionalProperties: *count}
        tacet: *privacy
    OpenAIError:
      required: [error]
      properties: {error: {required: [message, type, param, code], properties: {message: *text, type: *text}}}
