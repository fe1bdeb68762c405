// Stands in for Nsight: NVTX loads it, and it prints each range as it opens and closes.
#include <cstddef>
#include <cstdio>

// The numbers of nvtxTypes.h.
enum { CALLBACKS = 1, CORE = 1, RANGE_PUSH_A = 9, RANGE_POP = 11 };

struct Callbacks {
    size_t size;
    int (*functions)(int module, void**** table, unsigned* length);
};

static int push(const char* name) { return fprintf(stderr, "push %s\n", name); }
static int pop() { return fprintf(stderr, "pop\n"); }

extern "C" int InitializeInjectionNvtx2(const Callbacks* (*exports)(unsigned)) {
    void*** table;
    unsigned length;
    if (!exports(CALLBACKS)->functions(CORE, &table, &length)) return 0;
    *table[RANGE_PUSH_A] = (void*)push;
    *table[RANGE_POP] = (void*)pop;
    return 1;
}
