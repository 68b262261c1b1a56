/* SIGINT, SIGTERM and SIGHUP, turned into something that a wait can include. */
#pragma once

/* Without this call those signals end the process as usual. A blocked system call that one of them
 * meets fails with EINTR. */
void interrupt_catch(void);
/* Readable while a signal is pending; -1 before interrupt_catch(). */
int interrupt_fd(void);
/* The pending signal, or 0. */
int interrupt_pending(void);
/* Forgets a pending SIGINT. The other two stay. */
void interrupt_clear(void);
