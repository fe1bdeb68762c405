// What a compiled kernel and the stand-in driver know about each other.
#pragma once

namespace emulator {

struct Index {
    unsigned x, y, z;
};

// The operations in which the lanes of a warp meet.
enum class WarpOp { Sync, Shuffle, Ballot, Match, Add, MinSigned, MaxSigned, Min, Max, And, Or, Xor, Active };

// The running thread's view of the machine. Each module has one, which the driver fills in.
struct Machine {
    Index thread, block, block_size, grid_size;
    unsigned lane;
    // Waits for the block, and returns how many of its threads passed a true `vote`.
    unsigned (*barrier)(bool vote);
    // Waits for the lanes in `mask`. `source` is the lane that a shuffle reads.
    unsigned long long (*meet)(WarpOp op, unsigned mask, unsigned long long value, unsigned source);
    void (*fail)(const char* message);
};

// Exported for each kernel as `emulator_kernel_NAME`.
struct Kernel {
    void (*run)(void** arguments);
    const unsigned* argument_sizes;  // ends with 0
    unsigned max_threads;
    Machine* machine;
};

}  // namespace emulator
