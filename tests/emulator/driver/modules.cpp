// Modules, which are the stand-in compiler's shared objects, and launches of their kernels.

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <cstring>

#include "driver.h"

namespace emulator {
namespace {

constexpr size_t MAX_ARGUMENT_BYTES = 4096;

// A function's `__shared__` variable.
struct SharedVariable {
    std::string symbol;
    Span span;
};

struct Module {
    void* library;
    std::vector<SharedVariable> shared;
};

struct Function {
    std::string name;
    const Kernel* kernel;
    Handle module;
};

Table<Module> modules("modules");
std::map<Handle, Function> functions;

// Shared variables are the function-level statics (`_ZZ`) that have no initial value.
std::vector<SharedVariable> find_shared(const char* elf, void* library) {
    link_map* loaded;
    dlinfo(library, RTLD_DI_LINKMAP, &loaded);
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(elf);
    const auto* sections = reinterpret_cast<const Elf64_Shdr*>(elf + header->e_shoff);
    std::vector<SharedVariable> variables;
    for (const Elf64_Shdr* table = sections; table < sections + header->e_shnum; ++table) {
        if (table->sh_type != SHT_SYMTAB) continue;
        const auto* symbols = reinterpret_cast<const Elf64_Sym*>(elf + table->sh_offset);
        for (const Elf64_Sym* symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; ++symbol) {
            const std::string name = elf + sections[table->sh_link].sh_offset + symbol->st_name;
            if (name.starts_with("_ZZ") && symbol->st_shndx < header->e_shnum && sections[symbol->st_shndx].sh_type == SHT_NOBITS) {
                variables.push_back({name, {reinterpret_cast<char*>(loaded->l_addr + symbol->st_value), symbol->st_size}});
            }
        }
    }
    return variables;
}

// The shared object in a cubin, or the one that a PTX text names. Empty if it is neither.
std::string shared_object(const char* image) {
    if (strncmp(image, "// ", 3) == 0) return read_file(image + 3);
    if (strncmp(image, ELFMAG, SELFMAG) != 0) return {};
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    return header.e_machine == EM_X86_64 ? std::string(image, header.e_shoff + header.e_shnum * header.e_shentsize) : "";
}

Result load(Handle* handle, const char* image) {
    const std::string elf = shared_object(image);
    if (elf.empty()) return InvalidImage;
    const std::string path = cache_path(elf, ".so");
    if (access(path.c_str(), R_OK) != 0) write_file(path, elf);
    // It stays loaded, so that a sanitizer can always name its lines.
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) return refuse(InvalidImage, "%s", dlerror());
    const int built_for = *static_cast<const int*>(dlsym(library, "emulator_architecture"));
    const bool is_ptx = image[0] == '/';
    if (built_for > architecture() || (!is_ptx && built_for / 10 != architecture() / 10)) return NoBinaryForGpu;
    return modules.add(handle, {library, find_shared(elf.data(), library)});
}

// Counts the variables in the kernel's own body. Those of its helpers cannot be told apart.
size_t static_shared_bytes(const Module& module, const std::string& kernel) {
    size_t bytes = 0;
    for (const auto& variable : module.shared) {
        if (variable.symbol.starts_with("_ZZ" + std::to_string(kernel.size()) + kernel)) bytes += variable.span.size;
    }
    return bytes;
}

Function* find_function(Handle handle) {
    const auto found = functions.find(handle);
    return found == functions.end() ? nullptr : &found->second;
}

bool within(Index size, Index limit) {
    return size.x && size.y && size.z && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

void run(Launch launch, std::vector<std::string> values) {
    const Function* function = find_function(launch.function);
    if (!function) fatal("a kernel was launched after its module was unloaded");
    std::vector<void*> arguments;
    for (std::string& value : values) arguments.push_back(value.data());
    std::vector<Span> shared;
    for (const auto& variable : modules.find(function->module)->shared) shared.push_back(variable.span);
    launch.arguments = arguments.data();
    run_grid(function->name.c_str(), *function->kernel, launch, shared);

    // Any word of an argument may be an address.
    for (const std::string& value : values) {
        for (size_t at = 0, word; at + sizeof word <= value.size(); at += sizeof word) {
            memcpy(&word, value.data() + at, sizeof word);
            check_padding(word, function->name.c_str());
        }
    }
}

}  // namespace

Result prepare_launch(const Launch& launch, Work* work) {
    const Function* function = find_function(launch.function);
    if (!function) return refuse(InvalidHandle, "no such function");
    const char* name = function->name.c_str();
    const Index grid = launch.grid, block = launch.block;
    if (!within(grid, MAX_GRID)) return refuse(InvalidValue, "%s: a grid of %ux%ux%u", name, grid.x, grid.y, grid.z);
    if (!within(block, MAX_BLOCK) || block.x * block.y * block.z > std::min(MAX_THREADS, function->kernel->max_threads)) {
        return refuse(InvalidValue, "%s: a block of %ux%ux%u", name, block.x, block.y, block.z);
    }
    if (launch.shared_bytes) return refuse(InvalidValue, "%s: dynamic shared memory is not emulated", name);
    std::vector<std::string> values;
    size_t bytes = 0;
    for (const unsigned* size = function->kernel->argument_sizes; *size; ++size) {
        values.emplace_back(static_cast<const char*>(launch.arguments[values.size()]), *size);
        bytes += *size;
    }
    if (bytes > MAX_ARGUMENT_BYTES) return refuse(InvalidValue, "%s: %zu bytes of arguments", name, bytes);
    *work = [launch, values] { run(launch, values); };
    return Success;
}

EXPORT Result cuModuleLoadData(Handle* module, const char* image) {
    return call(__func__, Needs::Context, [&] { return load(module, image); });
}

EXPORT Result cuModuleUnload(Handle module) {
    return call(__func__, Needs::Release, [&] {
        finish_all_streams();
        std::erase_if(functions, [&](const auto& entry) { return entry.second.module == module; });
        return modules.remove(module);
    });
}

EXPORT Result cuModuleGetFunction(Handle* handle, Handle module_handle, const char* name) {
    return call(__func__, Needs::Context, [&] {
        const auto module = modules.find(module_handle);
        if (!module) return refuse(InvalidHandle, "no such module");
        for (const auto& [known, function] : functions) {
            if (function.module == module_handle && function.name == name) return *handle = known, Success;
        }
        const void* kernel = dlsym(module->library, (std::string("emulator_kernel_") + name).c_str());
        // A kernel that is not `extern "C"` has a mangled name.
        if (!kernel || !dlsym(module->library, name)) return NotFound;
        const size_t bytes = static_shared_bytes(*module, name);
        if (bytes > DEFAULT_SHARED_BYTES) return refuse(InvalidImage, "%s has %zu bytes of static shared memory", name, bytes);
        functions[*handle = new_handle()] = {name, static_cast<const Kernel*>(kernel), module_handle};
        return Success;
    });
}

}  // namespace emulator
