/* Preloaded into the engine: every Vulkan device, lavapipe too, claims to be a graphics card. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

enum { DISCRETE_GPU = 2 };

/* How VkPhysicalDeviceProperties and VkPhysicalDeviceProperties2 begin. */
struct properties {
    uint32_t api_version, driver_version, vendor, device, type;
};
struct properties_2 {
    uint32_t structure_type;
    void *next;
    struct properties properties;
};

static void (*real_describe)(void *, struct properties *);
static void (*real_describe_2)(void *, struct properties_2 *);

static void describe(void *device, struct properties *out)
{
    real_describe(device, out);
    out->type = DISCRETE_GPU;
}

static void describe_2(void *device, struct properties_2 *out)
{
    real_describe_2(device, out);
    out->properties.type = DISCRETE_GPU;
}

void *vkGetInstanceProcAddr(void *instance, const char *name)
{
    void *(*find)(void *, const char *) = dlsym(RTLD_NEXT, "vkGetInstanceProcAddr");
    void *real = find(instance, name);
    if (real && strcmp(name, "vkGetPhysicalDeviceProperties") == 0) {
        real_describe = real;
        return describe;
    }
    if (real && strcmp(name, "vkGetPhysicalDeviceProperties2") == 0) {
        real_describe_2 = real;
        return describe_2;
    }
    return real;
}
