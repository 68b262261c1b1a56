/* Vector kernels that take the costly graph nodes over from llama.cpp's CPU back end. */
#pragma once

/* wanted: "auto", "avx512", "avx2" or "library". Returns the set now in use ("library" when the
 * CPU or the llama.cpp version is not one that was tested, under "auto"), or NULL when a named set
 * cannot run here. Call once before any graph runs (tests may call it again). */
const char *kernels_select(const char *wanted);
