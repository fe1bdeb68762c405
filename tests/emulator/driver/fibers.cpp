// Runs the threads of a block as fibers on the calling thread.
//
// A thread runs until it waits or ends, and a warp until none of its lanes can. That is as far
// from lockstep as CUDA allows, so a missing barrier shows. Every other block runs its threads
// backward, for the races that go the other way. A thread that ends hands its stack to the next
// one, so a kernel that never waits switches no stacks.

#include <signal.h>
#include <sys/mman.h>

#include <cstring>

#include "driver.h"

#ifndef __x86_64__
#error "The emulator switches stacks in x86-64 assembly."
#endif

// Saves the caller's registers and stack in `*from`, and resumes `to`. The jump at the end, in
// place of a return, is what branch predictors follow best.
extern "C" void emulator_switch(void** from, void* to);
// Where a fresh stack starts: calls the function in rbx, and ends a backtrace.
extern "C" void emulator_start();
asm(R"(
    .pushsection .text
emulator_switch:
    push %rbp; push %r12; push %r13; push %r14; push %r15; push %rbx
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %rbx; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp
    pop %rcx
    jmp *%rcx
emulator_start:
    .cfi_startproc
    .cfi_undefined rip
    call *%rbx
    ud2
    .cfi_endproc
    .popsection
)");

extern "C" __attribute__((weak, visibility("default"))) void __sanitizer_set_death_callback(void (*)());

namespace emulator {
namespace {

constexpr unsigned LANES = 32;
constexpr size_t STACK_BYTES = 256 << 10;
constexpr size_t STACK_GUARD_BYTES = 16 << 10;
constexpr int SAVED_REGISTERS = 6;
// What a shuffle gives from a lane that takes no part.
constexpr unsigned long long UNDEFINED = 0xdeadbeefdeadbeef;

using Value = unsigned long long;

struct Thread {
    void* stack;  // null until it has had to wait
    Index index;
    WarpOp op;
    unsigned mask, source;
    Value value, result;
};

// Sets of lanes.
struct Warp {
    unsigned alive, ready, meeting, at_barrier;
};

struct {
    const char* name;
    const Kernel* kernel;
    Machine* machine;
    void** arguments;
    unsigned warp_count, current, votes, vote_result;
    bool backward;
    void* host_stack;
    Thread threads[MAX_THREADS];
    Warp warps[MAX_THREADS / LANES];
    std::vector<void*> idle_stacks;
} block;

void say_where() {
    if (!block.machine) return;
    const Index b = block.machine->block, t = block.machine->thread;
    fprintf(stderr, "emulator: in kernel %s, block (%u, %u, %u), thread (%u, %u, %u)\n", block.name, b.x, b.y, b.z, t.x, t.y, t.z);
}

void fail_kernel(const char* message) {
    say_where();
    fatal("%s", message);
}

template <class Visit>
void each_lane(unsigned lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

unsigned combine(WarpOp op, unsigned a, unsigned b) {
    switch (op) {
        case WarpOp::Add: return a + b;
        case WarpOp::MinSigned: return std::min(int(a), int(b));
        case WarpOp::MaxSigned: return std::max(int(a), int(b));
        case WarpOp::Min: return std::min(a, b);
        case WarpOp::Max: return std::max(a, b);
        case WarpOp::And: return a & b;
        case WarpOp::Xor: return a ^ b;
        default: return a | b;
    }
}

// Gives each lane of `group` the result of the operation that they have all reached.
void resolve(Warp& warp, Thread* lanes, unsigned group) {
    const Thread& first = lanes[__builtin_ctz(group)];
    if (first.op == WarpOp::Shuffle) {
        each_lane(group, [&](int i) { lanes[i].result = group >> lanes[i].source & 1 ? lanes[lanes[i].source].value : UNDEFINED; });
    } else if (first.op == WarpOp::Match || first.op == WarpOp::Active) {
        each_lane(group, [&](int i) {
            lanes[i].result = 0;
            each_lane(group, [&](int j) { lanes[i].result |= Value(lanes[i].value == lanes[j].value) << j; });
        });
    } else {
        const auto term = [&](int i) { return unsigned(lanes[i].value) << (first.op == WarpOp::Ballot ? i : 0); };
        unsigned total = term(__builtin_ctz(group));
        each_lane(group & (group - 1), [&](int i) { total = combine(first.op, total, term(i)); });
        each_lane(group, [&](int i) { lanes[i].result = total; });
    }
    warp.meeting &= ~group;
    warp.ready |= group;
}

// Called when no lane of the warp can run: resolves the meetings that are complete.
void settle(unsigned index) {
    Warp& warp = block.warps[index];
    Thread* lanes = block.threads + index * LANES;
    for (unsigned left = warp.meeting; left;) {
        const Thread& first = lanes[__builtin_ctz(left)];
        unsigned group = 0;
        each_lane(left, [&](int i) { group |= unsigned(lanes[i].op == first.op && lanes[i].mask == first.mask) << i; });
        if (first.op == WarpOp::Active || group == (first.mask & warp.alive)) resolve(warp, lanes, group);
        left &= ~group;
    }
}

// Called when no thread can run. Returns false if they have all ended.
bool open_barrier() {
    unsigned alive = 0;
    for (Warp* warp = block.warps; warp < block.warps + block.warp_count; ++warp) {
        if (warp->meeting) fail_kernel("deadlock: the lanes in a mask do not all reach the same warp operation");
        alive |= warp->ready = warp->at_barrier;
        warp->at_barrier = 0;
    }
    block.vote_result = block.votes;
    block.votes = 0;
    return alive;
}

// A warp with a lane that can run, or -1 when the block is done.
int ready_warp(int index) {
    const int step = block.backward ? -1 : 1;
    do {
        for (; unsigned(index) < block.warp_count; index += step) {
            if (!block.warps[index].ready) settle(index);
            if (block.warps[index].ready) return index;
        }
        index = block.backward ? block.warp_count - 1 : 0;
    } while (open_barrier());
    return -1;
}

// Makes the next thread current. Null when the block is done.
inline Thread* advance() {
    int index = block.current / LANES;
    if (!block.warps[index].ready && (index = ready_warp(index)) < 0) return nullptr;
    unsigned& ready = block.warps[index].ready;
    const unsigned lane = block.backward ? LANES - 1 - __builtin_clz(ready) : __builtin_ctz(ready);
    ready &= ~(1u << lane);
    Thread* thread = &block.threads[block.current = index * LANES + lane];
    block.machine->thread = thread->index;
    block.machine->lane = lane;
    return thread;
}

// The life of a stack: it runs fresh threads, and idles while only waiting ones are left.
void serve() {
    for (;;) {
        block.kernel->run(block.arguments);
        block.warps[block.current / LANES].alive &= ~(1u << block.current % LANES);
        Thread* next = advance();
        if (!next || next->stack) emulator_switch(&block.idle_stacks.emplace_back(), next ? next->stack : block.host_stack);
    }
}

void* idle_stack() {
    if (!block.idle_stacks.empty()) {
        void* stack = block.idle_stacks.back();
        block.idle_stacks.pop_back();
        return stack;
    }
    char* base = static_cast<char*>(mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (base == MAP_FAILED || mprotect(base, STACK_GUARD_BYTES, PROT_NONE)) fatal("cannot map a stack");
    // Staggered, or the tops of all stacks would compete for the same cache sets.
    static unsigned made = 0;
    void** top = reinterpret_cast<void**>(base + STACK_BYTES - 64 - made++ % LANES * 448);
    *--top = reinterpret_cast<void*>(emulator_start);
    top -= SAVED_REGISTERS;
    *top = reinterpret_cast<void*>(serve);
    return top;
}

// Lets the other threads run until this one is ready again.
inline void wait(Thread& self) {
    const Thread* next = advance();
    if (next != &self) emulator_switch(&self.stack, next->stack ? next->stack : idle_stack());
}

unsigned barrier(bool vote) {
    block.votes += vote;
    block.warps[block.current / LANES].at_barrier |= 1u << block.current % LANES;
    wait(block.threads[block.current]);
    return block.vote_result;
}

Value meet(WarpOp op, unsigned mask, Value value, unsigned source) {
    Thread& self = block.threads[block.current];
    const unsigned bit = 1u << block.current % LANES;
    if (!(mask & bit)) fail_kernel("a lane is not in the mask of its own warp operation");
    self.op = op;
    self.mask = mask;
    self.value = value;
    self.source = source;
    block.warps[block.current / LANES].meeting |= bit;
    wait(self);
    return self.result;
}

void run_block(unsigned thread_count, bool backward) {
    for (unsigned i = 0; i < thread_count; ++i) block.threads[i].stack = nullptr;
    for (unsigned i = 0; i < block.warp_count; ++i) {
        const unsigned lanes = ~0u >> (LANES - std::min(LANES, thread_count - i * LANES));
        block.warps[i] = {lanes, lanes, 0, 0};
    }
    block.backward = backward;
    block.current = backward ? thread_count - 1 : 0;
    advance();
    emulator_switch(&block.host_stack, idle_stack());
}

Index unflatten(size_t i, Index size) { return {unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)}; }

// While it lives, a wild address is reported with the kernel's name.
class CrashNotice {
public:
    CrashNotice() {
        if (under_asan()) {
            __sanitizer_set_death_callback(say_where);
            return;
        }
        struct sigaction action = {};
        action.sa_handler = [](int) { fail_kernel("illegal address (`scripts/emulate --asan` names the line)"); };
        action.sa_flags = SA_ONSTACK;
        sigaction(SIGSEGV, &action, &previous);
    }

    ~CrashNotice() {
        if (!under_asan()) sigaction(SIGSEGV, &previous, nullptr);
    }

private:
    struct sigaction previous;
};

}  // namespace

void run_grid(const char* name, const Kernel& kernel, const Launch& launch, std::vector<Span> shared) {
    static const bool reverse = setting("REVERSE") == "1";
    const unsigned thread_count = launch.block.x * launch.block.y * launch.block.z;
    for (unsigned i = 0; i < thread_count; ++i) block.threads[i].index = unflatten(i, launch.block);
    block.name = name;
    block.kernel = &kernel;
    block.arguments = launch.arguments;
    block.warp_count = (thread_count + LANES - 1) / LANES;
    block.machine = kernel.machine;
    *block.machine = {{}, {}, launch.block, launch.grid, 0, barrier, meet, fail_kernel};

    const CrashNotice notice;
    const size_t count = size_t(launch.grid.x) * launch.grid.y * launch.grid.z;
    for (size_t i = 0; i < count; ++i) {
        block.machine->block = unflatten(reverse ? count - 1 - i : i, launch.grid);
        for (const Span& span : shared) memset(span.data, int(0xcd + 0x65 * i), span.size);
        run_block(thread_count, i % 2 != reverse);
    }
    block.machine = nullptr;
}

}  // namespace emulator
