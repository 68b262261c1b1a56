/* Following an HTTP/1 message through the bytes that pass, to know where it ends. */
#pragma once

#include <http_parser.h>

#include "proxy/copy.h"

enum { HEAD_LIMIT = 64 << 10 };

struct wire {
    http_parser parser;
    struct buf head;   /* as it came */
    struct copy *copy; /* gets the body, without its chunking; may be NULL */
    bool has_head, is_done, keeps_alive, ends_at_close;
    bool has_no_body; /* set it for the reply to a HEAD */
    bool is_tunnel;   /* set it to let everything pass */
    uint64_t length;  /* of the body; 0 if the head does not say */
};

/* Wipes what was there, which starts as { 0 }. */
void wire_begin(struct wire *wire, enum http_parser_type type);
/* Moves bytes from the front of `in` to `taken`. It stops after the head, and after the message.
 * False if they are not HTTP. */
MUST bool wire_feed(struct wire *wire, struct slice *in, struct slice *taken);
void wire_free(struct wire *wire);

struct header {
    struct slice line; /* with its ending */
    struct slice name, value;
};

/* Returns the head's first line, with its ending, and leaves the rest in `headers`. */
struct slice wire_first_line(const struct wire *wire, struct slice *headers);
/* False at the blank line. A line that is no header has an empty name. */
bool wire_next_header(struct slice *headers, struct header *out);
bool header_is(const struct header *header, const char *name);
/* Empty if there is none. */
struct slice wire_header(const struct wire *wire, const char *name);
