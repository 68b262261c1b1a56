/* Gathers gcov's counters into whole pages, for counters.c. */
SECTIONS {
    .counters : ALIGN(CONSTANT(MAXPAGESIZE)) {
        counters_start = .;
        *(.bss.__gcov0.*)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        counters_end = .;
    }
} INSERT BEFORE .bss;
