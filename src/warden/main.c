#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/channel.h"
#include "os/wiping_heap.h"
#include "warden/warden.h"

static void add_texts(struct buf *list, yyjson_val *texts)
{
    size_t i, n;
    yyjson_val *text;
    yyjson_arr_foreach (texts, i, n, text)
        buf_add_listed(list, yyjson_get_str(text));
}

static bool receive(struct channel *channel, yyjson_doc **plan, struct job *job, struct err *e)
{
    return channel_receive(channel, -1, plan, e) &&
           schema_read(recipe_plan_fields, yyjson_doc_get_root(*plan), &job->plan, e) &&
           channel_receive_bytes(channel, (size_t)job->plan.listing_bytes, &job->listing, e) &&
           channel_receive_bytes(channel, (size_t)job->plan.content_bytes, &job->contents, e) &&
           (!job->plan.has_cgroup || channel_receive_fd(channel, &job->cgroup, e));
}

static bool run(struct job *job, struct err *e)
{
    job->user = geteuid() ? geteuid() : NOBODY;
    job->group = geteuid() ? getegid() : NOBODY;
    add_texts(&job->environment, job->plan.environment);
    TRY((job->plan.caps.tier == TIER_BUBBLEWRAP ? bubblewrap_prepare : landlock_prepare)(job, e));
    add_texts(&job->command, job->plan.argv);
    buf_free(&job->contents);
    prctl(PR_SET_DUMPABLE, 0);
    return watch_recipe(job, e);
}

int main(int argc, char **argv)
{
    static struct job job = { .project = -1, .cgroup = -1, .rules.fd = -1, .stage_fd = -1 };
    struct channel channel;
    struct err e = { 0 };
    SCOPED(json_free) yyjson_doc *plan = NULL;
    wiping_heap_begin();
    if (argc > 1)
        enter_main(argv + 1);
    if (sodium_init() < 0 || !channel_open(&channel, WARDEN_CHANNEL_FD, false, &e)) {
        fputs("This program is started by tacet, not by hand.\n", stderr);
        return FAILED_SETUP;
    }
    /* It ends when the controller hangs up, and so always cleans up first. */
    signal(SIGINT, SIG_IGN), signal(SIGTERM, SIG_IGN), signal(SIGHUP, SIG_IGN);
    umask(022);
    bool ran = receive(&channel, &plan, &job, &e) && run(&job, &e);
    if (job.plan.caps.tier == TIER_LANDLOCK)
        landlock_remove_stage(&job);

    struct node reply = message_new("result");
    job.result.output_bytes = (int64_t)job.output.n;
    if (ran)
        schema_write(recipe_result_fields, &job.result, reply);
    else
        message_put_error(reply, &e);
    ran = channel_send(&channel, reply, &e) && ran &&
          channel_send_bytes(&channel, buf_slice(&job.output), &e);
    buf_free(&job.output);
    _exit(!ran);
}
