// What the parts of the stand-in driver share.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "../device/abi.h"
#include "../files.h"

namespace emulator {

// The values are the driver's `CUresult`.
enum Result {
    Success = 0,
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    NoBinaryForGpu = 209,
    InvalidHandle = 400,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchFailed = 719,
    Unknown = 999,
};

// context.cpp

// What a call needs in order to succeed. `Release` is `Context` for a call that frees
// something: it does so even on a failed device, as the process's exit would.
enum class Needs { Driver, Context, Release };

// Runs a driver call: one at a time, unless the state or an injected fault forbids it.
Result call(const char* name, Needs needs, const std::function<Result()>& body);
// Prints why a call is refused, which the real driver does not tell.
Result refuse(Result result, const char* format, ...) __attribute__((format(printf, 2, 3)));
// Ends the process over a mistake that a card would let pass in silence.
[[noreturn]] void fatal(const char* format, ...) __attribute__((format(printf, 1, 2)));

// Counts one event of this kind, and says whether the injected fault falls on it.
bool fault_due(const char* kind);
// From now on every call fails with `result`.
void fail_device(Result result);
bool device_failed();

int architecture();
constexpr unsigned DEFAULT_SHARED_BYTES = 48 << 10;
constexpr unsigned MAX_THREADS = 1024;
constexpr Index MAX_BLOCK = {1024, 1024, 64};
constexpr Index MAX_GRID = {0x7fffffff, 65535, 65535};

// Handles are never reused, so that a stale one is always noticed.
using Handle = size_t;
Handle new_handle();
// Keeps count of the live objects of a kind, for the check for leaks.
void count_live(const char* kind, int change);

// The live objects of one kind.
template <class T>
class Table {
public:
    explicit Table(const char* kind) : kind(kind) {}

    Result add(Handle* handle, T object) {
        objects[*handle = new_handle()] = std::make_shared<T>(std::move(object));
        count_live(kind, 1);
        return Success;
    }

    std::shared_ptr<T> find(Handle handle) const {
        const auto found = objects.find(handle);
        return found == objects.end() ? nullptr : found->second;
    }

    Result remove(Handle handle) {
        if (!objects.erase(handle)) fatal("one of the %s was destroyed twice, or never made", kind);
        count_live(kind, -1);
        return Success;
    }

private:
    const char* kind;
    std::map<Handle, std::shared_ptr<T>> objects;
};

// memory.cpp

// Memory that ends at a guard page, with its slack poisoned for AddressSanitizer.
class Guarded {
public:
    Guarded(size_t size, size_t alignment);
    Guarded(const Guarded&) = delete;
    ~Guarded();
    char* data;

private:
    char* mapping;
    size_t usable;
};

bool under_asan();
// If `address` is in a device allocation, checks that `kernel` left the padding of its rows alone.
void check_padding(size_t address, const char* kernel);

// `CUDA_MEMSET_NODE_PARAMS`
struct Fill {
    size_t address, pitch;
    unsigned value, element_size;
    size_t width, height;
};

using Work = std::function<void()>;
Result prepare_fill(const Fill& fill, Work* work);

// streams.cpp

Result enqueue(Handle stream, Work work);
Result wait_for_event(Handle stream, Handle event);
Result record_event(Handle stream, Handle event);
Result finish_stream(Handle stream);
void finish_all_streams();

// modules.cpp

// `CUDA_KERNEL_NODE_PARAMS`, up to the fields that are used.
struct Launch {
    Handle function;
    Index grid, block;
    unsigned shared_bytes;
    void** arguments;
};

// Checks a launch against the limits, and copies its arguments.
Result prepare_launch(const Launch& launch, Work* work);

// fibers.cpp

struct Span {
    char* data;
    size_t size;
};

// Runs every thread of a launch. `shared` lists the module's static shared memory.
void run_grid(const char* name, const Kernel& kernel, const Launch& launch, std::vector<Span> shared);

}  // namespace emulator
