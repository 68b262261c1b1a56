#include "proxy/conversations.h"

#include "ledger/marks.h"

enum { LAST_BLOCKS = 3, MOST_CANDIDATES = 8, THREADS_IN_SESSION = 4 };

/* What is searched for every call, kept close together. */
struct lead {
    uint64_t name, reply;             /* marks; 0 for none */
    uint64_t blocks[LAST_BLOCKS + 1]; /* of the last messages, and the first */
    uint64_t used_at;
    struct conversation *conversation; /* NULL if the place is free */
};

static uint64_t name_mark(const struct uuid *session)
{
    uint64_t words[4];
    memcpy(words, session->text, sizeof words);
    return marks_mix(marks_mix(marks_mix(marks_mix(words[0]) + words[1]) + words[2]) + words[3]);
}

static void release(struct conversation *c)
{
    if (c->open || c->lead)
        return;
    trace_free(&c->trace);
    free(c);
}

static void forget(struct conversations *all, struct lead *lead)
{
    if (lead->conversation) {
        all->bytes -= lead->conversation->trace.last.text.n;
        lead->conversation->lead = NULL;
        release(lead->conversation);
    }
    *lead = (struct lead){ 0 };
}

static struct lead *stalest(const struct conversations *all, bool is_taken)
{
    struct lead *found = NULL;
    for (struct lead *l = all->leads; l < all->leads + all->count; l++)
        if ((!is_taken || l->conversation) && (!found || l->used_at < found->used_at))
            found = l;
    return found;
}

/* How well a request's history fits a conversation's last. */
struct fit {
    size_t shared;
    bool extends, is_kin;
};

static struct fit fit_of(const struct profile *p, const struct conversation *c)
{
    SCOPED(free_scoped) uint32_t *origins = skeleton_match(&p->skeleton, &c->trace.last);
    size_t count = skeleton_count(&p->skeleton), blocks = 0, shared = 0, all_shared = 0;
    bool shares_answer = false, starts_alike = false;
    for (size_t i = 0; i < count; i++) {
        all_shared += origins[i] > 0;
        if (p->shapes[i].group != GROUP_MESSAGES)
            continue;
        if (!blocks++)
            starts_alike = skeleton_mark(&p->skeleton, i) == c->lead->blocks[LAST_BLOCKS];
        shared += origins[i] > 0;
        shares_answer |= origins[i] && *p->shapes[i].role == 'a';
    }
    bool extends = shared == c->message_blocks && blocks > shared && starts_alike;
    bool repeats = all_shared == count && count == skeleton_count(&c->trace.last);
    bool is_summary = starts_alike && shared == 1 && blocks > 1 && 4 * blocks <= c->message_blocks;
    return (struct fit){ shared, extends,
                         extends || repeats || is_summary || (shares_answer && shared > 1) };
}

struct candidates {
    struct candidate {
        struct lead *lead;
        uint64_t rank;
    } list[MOST_CANDIDATES + 1]; /* the best first */
    size_t count;
};

static void nominate(struct candidates *c, struct lead *lead, uint64_t hits)
{
    struct candidate next = { lead, hits << 56 | lead->used_at };
    size_t at = c->count;
    for (; at && c->list[at - 1].rank < next.rank; at--)
        c->list[at] = c->list[at - 1];
    c->list[at] = next;
    c->count += c->count < MOST_CANDIDATES;
}

static struct lead *by_history(const struct conversations *all, const struct tap *t)
{
    const struct profile *p = &t->profile;
    SCOPED(marks_free) struct marks blocks = marks_new(4 * skeleton_count(&p->skeleton) + 32);
    struct candidates candidates = { 0 };
    for (size_t i = 0; i < skeleton_count(&p->skeleton); i++)
        if (p->shapes[i].group == GROUP_MESSAGES)
            marks_add(&blocks, skeleton_mark(&p->skeleton, i));
    for (struct lead *l = all->leads; l < all->leads + all->count; l++) {
        uint64_t hits = 0;
        if (t->previous_reply && l->reply == t->previous_reply)
            return l;
        for (size_t i = 0; !l->name && i < COUNT(l->blocks); i++)
            hits += l->blocks[i] && marks_find(&blocks, l->blocks[i]);
        if (hits)
            nominate(&candidates, l, hits);
    }
    struct lead *best = NULL;
    for (size_t i = 0, most = 0; i < candidates.count; i++) {
        struct fit fit = fit_of(p, candidates.list[i].lead->conversation);
        if (fit.is_kin && 2 * fit.shared + fit.extends > most)
            most = 2 * fit.shared + fit.extends, best = candidates.list[i].lead;
    }
    return best;
}

static struct conversation *start(struct conversations *all, struct lead *place,
                                  struct uuid session)
{
    struct conversation *c = must_have(calloc(1, sizeof *c));
    c->session = *session.text ? session : uuid_new();
    c->trace.session = c->session.text;
    if ((c->lead = place)) {
        forget(all, place);
        *place = (struct lead){ *session.text ? name_mark(&session) : 0, .conversation = c };
    }
    return c;
}

static struct lead *free_place(struct conversations *all)
{
    if (!all->leads)
        all->leads = must_have(calloc(MOST_CONVERSATIONS, sizeof *all->leads));
    return all->count < MOST_CONVERSATIONS ? &all->leads[all->count++] : stalest(all, false);
}

/* A call is compared with its session's latest, unless it plainly goes on from an earlier one. The
 * latest is kept apart if this call has little of it, as the client may come back to it. */
static struct conversation *by_name(struct conversations *all, const struct tap *t)
{
    struct candidates threads = { 0 };
    uint64_t name = name_mark(&t->session);
    for (struct lead *l = all->leads; l < all->leads + all->count; l++)
        if (l->name == name && !strcmp(l->conversation->session.text, t->session.text))
            nominate(&threads, l, 0);
    if (!threads.count)
        return start(all, free_place(all), t->session);
    struct conversation *latest = threads.list[0].lead->conversation, *best = latest;
    struct fit fit = fit_of(&t->profile, latest);
    for (size_t i = 1; i < threads.count && !(best == latest && fit.extends); i++) {
        struct fit other = fit_of(&t->profile, threads.list[i].lead->conversation);
        if (other.extends && other.shared > fit.shared)
            fit = other, best = threads.list[i].lead->conversation;
    }
    if (fit.is_kin || t->profile.is_partial)
        return best;
    struct conversation *fork =
        start(all, threads.count < THREADS_IN_SESSION ? NULL : threads.list[threads.count - 1].lead,
              t->session);
    skeleton_copy(&fork->trace.last, &latest->trace.last);
    fork->trace.last_tokens = latest->trace.last_tokens;
    fork->trace.memory = latest->trace.memory;
    fork->trace.warm = latest->trace.warm;
    if (!fork->lead) {
        forget(all, fork->lead = free_place(all));
        *fork->lead = (struct lead){ name, .conversation = fork };
    }
    all->bytes += fork->trace.last.text.n;
    return fork;
}

struct conversation *conversations_join(struct conversations *all, const struct tap *t,
                                        const char **binding)
{
    struct conversation *c;
    struct lead *found = NULL;
    if (!skeleton_count(&t->profile.skeleton))
        c = start(all, NULL, t->session);
    else if (t->binding)
        c = by_name(all, t);
    else if ((found = by_history(all, t)))
        c = found->conversation;
    else
        c = start(all, free_place(all), t->session);
    *binding = t->binding ? t->binding : found ? "history" : "none";
    c->open++;
    return c;
}

void conversations_advance(struct conversations *all, struct tap *t)
{
    struct conversation *c = t->conversation;
    const struct profile *p = &t->profile;
    struct lead *lead = c->lead;
    if (!lead)
        return;
    memset(lead->blocks, 0, sizeof lead->blocks);
    c->message_blocks = 0;
    for (size_t i = skeleton_count(&p->skeleton); i--;) {
        if (p->shapes[i].group != GROUP_MESSAGES)
            continue;
        size_t place = c->message_blocks < LAST_BLOCKS ? c->message_blocks : LAST_BLOCKS;
        lead->blocks[LAST_BLOCKS] = lead->blocks[place] = skeleton_mark(&p->skeleton, i);
        c->message_blocks++;
    }
    lead->used_at = ++all->clock;
    all->bytes += p->skeleton.text.n - c->trace.last.text.n;
    trace_advance(&c->trace, &t->profile, t->asked);
    while (all->bytes > CONVERSATION_BYTES)
        forget(all, stalest(all, true));
}

void conversations_leave(struct tap *t)
{
    struct conversation *c = t->conversation;
    if (!c)
        return;
    if (c->lead && t->reply_id)
        c->lead->reply = t->reply_id;
    c->open--;
    release(c);
    t->conversation = NULL;
}

void conversations_unlink(struct conversations *all)
{
    for (struct lead *l = all->leads; l < all->leads + all->count; l++)
        if (l->conversation)
            l->conversation->trace.last.seq = 0;
}

void conversations_free(struct conversations *all)
{
    for (size_t i = 0; i < all->count; i++)
        forget(all, &all->leads[i]);
    free(all->leads);
    *all = (struct conversations){ 0 };
}
