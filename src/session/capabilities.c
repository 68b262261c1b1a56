#include "session/capabilities.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "os/confine.h"
#include "os/guard.h"
#include "os/machine.h"

const char *const capability_status_names[] = { "active", "not_present", "missing" };

static bool can_read_back(const struct guard *guard)
{
    static const char known[] = "probe";
    char seen[sizeof known];
    return pread(guard->space.mem, seen, sizeof seen, (off_t)known) == sizeof seen &&
           memcmp(seen, known, sizeof seen) == 0;
}

static bool can_hibernate(void)
{
    return access("/sys/power/resume", F_OK) == 0 &&
           !machine_file_starts("/sys/power/resume", "0:0");
}

void capabilities_probe(struct capability out[CAPABILITIES])
{
#define NEEDED(holds) ((holds) ? CAPABILITY_ACTIVE : CAPABILITY_MISSING)
#define OPTIONAL(holds) ((holds) ? CAPABILITY_ACTIVE : CAPABILITY_ABSENT)
    const struct guard *guard = guard_current();
    const struct capability list[CAPABILITIES] = {
        { "file_confinement", NEEDED(confine_landlock_version() > 0), "kernel_enforced",
          "Landlock: the engine reads its model and libraries, and writes no file",
          "use Linux 5.13 or later, with 'landlock' in the lsm= boot parameter" },
        { "keepers", NEEDED(guard_keepers_alive() == KEEPERS), "kernel_enforced",
          "Two processes under seccomp wipe memory after any ending, unless both are killed too",
          "find out what kills the tacet-keeper processes" },
        { "no_dumps_or_reading", NEEDED(prctl(PR_GET_DUMPABLE) == 0), "kernel_enforced",
          "No core dump, and no reading by this user's other processes; root still can",
          "allow prctl(PR_SET_DUMPABLE) in the container's profile" },
        { "read_back", NEEDED(can_read_back(guard)), "measured",
          "Wiped memory is read back through /proc", "mount /proc" },
        { "no_swap", NEEDED(guard->swap != SWAP_EXPOSED), "observed",
          "Content cannot be swapped out in clear", swap_fix },
        { "no_hibernation",
          OPTIONAL(guard->swap == SWAP_ABSENT || guard->swap == SWAP_HARMLESS || !can_hibernate()),
          "observed", "Hibernating during a session would write all memory to disk",
          "encrypt the swap, or do not hibernate during a session" },
        { "no_vram_on_disk",
          OPTIONAL(
              machine_number("/proc/driver/nvidia/params", "PreserveVideoMemoryAllocations:") <= 0),
          "observed", "NVIDIA's driver can be set to write GPU memory to disk on suspend",
          "set NVreg_PreserveVideoMemoryAllocations=0, or do not suspend during a session" },
        { "init_on_free", OPTIONAL(machine_clears_freed_pages()), "observed",
          "The kernel would clear pipe buffers, and memory after the OOM killer",
          "add init_on_free=1 to the kernel's boot parameters" },
    };
    memcpy(out, list, sizeof list);
}

void capabilities_write(const struct capability list[CAPABILITIES], struct node matrix)
{
    struct node rows = put_array(matrix, "capabilities");
    for (const struct capability *c = list; c < list + CAPABILITIES; c++) {
        struct node row = put_object(rows, NULL);
        put_text(row, "capability_id", c->id);
        put_text(row, "current_status", capability_status_names[c->status]);
        put_text(row, "evidence_level", c->evidence_level);
        put_text(row, "claim_boundary", c->claim_boundary);
        if (c->status != CAPABILITY_ACTIVE)
            put_text(row, "fix", c->fix);
    }
}
