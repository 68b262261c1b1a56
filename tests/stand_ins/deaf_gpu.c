/* Preloaded into the engine: a GPU that ignores the order to clear a buffer. */
void ggml_backend_buffer_clear(void *buffer, unsigned char value)
{
    (void)buffer, (void)value;
}
