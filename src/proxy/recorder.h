/* The queue between the relays and the ledger. Analysers take its halves as they come, and one
 * writer takes them in order. Any thread may call these. */
#pragma once

#include <pthread.h>

#include "proxy/scribe.h"

enum { MOST_ANALYSERS = 4 };

/* Set the first two members as they say, and leave the rest as { 0 }. */
struct recorder {
    struct scribe scribe;     /* its first three members */
    struct analysis analysis; /* all but `memo` */

    pthread_mutex_t lock;
    pthread_cond_t work, analysed, room, committed;
    struct halves queue;
    struct half *unclaimed; /* the first that no analyser has taken */
    size_t weight;          /* the bytes that wait */
    size_t analysed_weight; /* those of them that wait for the writer */
    size_t promised;        /* the bytes of the requests that were let in just now */
    int64_t promised_until;
    uint64_t handed, written;
    int awake, waiting; /* analysers, and relays */
    bool is_urgent, is_stalled, is_stopping, writer_sleeps;
    struct gap gaps[GAP_REASONS];
    struct keyed keyed;
    pthread_t threads[1 + MOST_ANALYSERS];
    size_t thread_count;
};

/* After a failure there is nothing to stop. */
MUST bool recorder_start(struct recorder *recorder, struct err *e);
/* Waits while the queue is full. If it does not move at all, the call is counted as a gap, and this
 * says to forward it without a tap. */
bool recorder_admit(struct recorder *recorder, uint64_t bytes);
/* The request first, then the reply, with which the tap is given away. */
void recorder_take(struct recorder *recorder, struct tap *tap, enum half_kind kind);
/* That wakes no analyser, which would compete with a quick reply. This does. */
void recorder_nudge(struct recorder *recorder);
/* A connection has left HTTP, so what it carries from now on cannot be recorded. */
void recorder_note_upgrade(struct recorder *recorder);
/* Waits, for a moment at most, until what was handed over is written. */
void recorder_flush(struct recorder *recorder);
struct uuid recorder_session_id(struct recorder *recorder, struct slice name);
/* Writes what is left. No relay may be running. */
void recorder_stop(struct recorder *recorder);
