// A stand-in for NVRTC. It compiles a kernel source as C++, and its "cubin" is a shared object.

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "files.h"

using namespace emulator;
using std::string;
using Words = std::vector<string>;

namespace {

enum Result { Success = 0, InvalidInput = 3, InvalidOption = 5, CompilationFailed = 6 };

constexpr int ARCHITECTURES[] = {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90};

struct Program {
    std::vector<std::pair<string, string>> files;  // names and texts; the source comes first
    string log, cubin, ptx;
};

// Besides addresses, the sanitizers watch for what a card does differently from a CPU.
Words compiler_command() {
    Words words = {"g++", "-std=c++20", "-O1", "-g1", "-w", "-pipe", "-fPIC", "-fno-weak", "-fno-exceptions", "-fno-rtti",
                   "-fno-semantic-interposition", "-fno-threadsafe-statics", "-fno-strict-aliasing", "-fwrapv",
                   "-ffp-contract=off", "-fno-math-errno", "-msse4.2", "-fmax-errors=10", "-fno-sanitize-recover=all",
                   "-fsanitize=alignment,bounds,shift-exponent,integer-divide-by-zero,float-cast-overflow"};
    if (setting("ASAN") == "1") {
        // The prelude decides which of the reports end the process. For that a vector access must stay whole.
        words.insert(words.end(), {"-fsanitize=address", "-fsanitize-recover=address", "-fno-tree-sra",
                                   "-fno-sanitize-address-use-after-scope"});
    }
    return words;
}

// Runs the compiler in `folder`, with its messages in the file `log` there.
bool run_compiler(const string& folder, const Words& arguments) {
    Words words = compiler_command();
    words.insert(words.end(), arguments.begin(), arguments.end());
    std::vector<char*> argv, envp;
    for (string& word : words) argv.push_back(word.data());
    for (char** entry = environ; *entry; ++entry) {
        if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) envp.push_back(*entry);
    }
    argv.push_back(nullptr);
    envp.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "log", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), envp.data()) == 0) {
        while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
    }
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

// The index after the parenthesis that closes the first one from `at` on.
size_t after_group(const string& text, size_t at) {
    at = text.find('(', at);
    for (int depth = 0; at < text.size(); ++at) {
        depth += (text[at] == '(') - (text[at] == ')');
        if (depth == 0) return at + 1;
    }
    return text.size();
}

// The export of the kernel whose declaration starts `head`, as in `void __attribute__(..) name(`.
string export_kernel(string head) {
    string max_threads = "1024";
    if (size_t at = head.find("emulator_bounds"); at != string::npos) {
        at = head.find('(', at);
        max_threads = head.substr(at, after_group(head, at) - at);
    }
    for (size_t at; (at = head.find("__attribute__")) != string::npos;) head.erase(at, after_group(head, at) - at);
    const size_t end = head.find_last_not_of(" \t\n", head.find('(') - 1) + 1;
    const size_t start = head.find_last_of(" \t\n", end - 1) + 1;
    const string name = head.substr(start, end - start);
    return "extern \"C\" const emulator::Kernel emulator_kernel_" + name + " = emulator::Entry<" + name +
           ">::describe(" + max_threads + ");\n";
}

// What the driver looks up, for each kernel that the preprocessor left in.
string exports(const string& text, int architecture) {
    string code = "extern \"C\" const int emulator_architecture = " + std::to_string(architecture) + ";\n";
    const string marker = "__attribute__((emulator_global))";
    for (size_t at = 0; (at = text.find(marker, at)) != string::npos; at += marker.size()) {
        const size_t body = text.find_first_of("{;", at);
        if (body != string::npos && text[body] == '{') code += export_kernel(text.substr(at, body - at));
    }
    return code;
}

bool build(Program& program, const string& folder, Words options, int architecture) {
    for (const auto& [name, text] : program.files) {
        if (const size_t slash = name.rfind('/'); slash != string::npos) mkdir((folder + "/" + name.substr(0, slash)).c_str(), 0755);
        write_file(folder + "/" + name, text);
    }
    options.insert(options.end(), {"-D__CUDA_ARCH__=" + std::to_string(10 * architecture), "-D__CUDACC__", "-D__CUDACC_RTC__",
                                   "-D__CUDACC_VER_MAJOR__=12", "-D__CUDACC_VER_MINOR__=9", "-DVERGENCE_EMULATOR", "-nostdinc",
                                   "-I.", "-include", setting("HEADERS") + "/prelude.h", "-E", "-o", "module.ii", "-xc++",
                                   program.files[0].first});
    if (!run_compiler(folder, options)) return false;
    const string text = read_file(folder + "/module.ii");
    write_file(folder + "/module.ii", text + exports(text, architecture));
    const bool built = run_compiler(folder, {"module.ii", "-shared", "-nodefaultlibs", "-lubsan", "-lm", "-o", "draft.so"});
    unlink((folder + "/module.ii").c_str());
    return built && rename((folder + "/draft.so").c_str(), (folder + "/module.so").c_str()) == 0;
}

// Builds the program unless the cache has it. Processes that want the same one wait for the first.
Result compile(Program& program, const Words& defines, int architecture) {
    string key = std::to_string(architecture);
    for (const auto& [name, text] : program.files) key += '\0' + name + '\0' + text;
    for (const string& define : defines) key += '\0' + define;
    const string folder = cache_path(key, ""), object = folder + "/module.so";
    mkdir(folder.c_str(), 0755);
    const int lock = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
    flock(lock, LOCK_EX);
    const bool built = access(object.c_str(), R_OK) == 0 || build(program, folder, defines, architecture);
    if (built) {
        program.cubin = read_file(object);
        program.ptx = "// " + object;
    } else {
        program.log = "g++ did not compile this in " + folder + "\n" + read_file(folder + "/log");
    }
    flock(lock, LOCK_UN);
    close(lock);
    return built ? Success : CompilationFailed;
}

Result copy_out(char* to, const string& from, size_t size) {
    memcpy(to, from.c_str(), size);
    return Success;
}

}  // namespace

EXPORT Result nvrtcVersion(int* major, int* minor) {
    *major = 12;
    *minor = 9;
    return Success;
}

EXPORT const char* nvrtcGetErrorString(Result result) {
    switch (result) {
        case Success: return "NVRTC_SUCCESS";
        case InvalidInput: return "NVRTC_ERROR_INVALID_INPUT";
        case InvalidOption: return "NVRTC_ERROR_INVALID_OPTION";
        case CompilationFailed: return "NVRTC_ERROR_COMPILATION";
    }
    return "NVRTC_ERROR unknown";
}

EXPORT Result nvrtcGetNumSupportedArchs(int* count) {
    *count = std::size(ARCHITECTURES);
    return Success;
}

EXPORT Result nvrtcGetSupportedArchs(int* architectures) {
    std::copy(std::begin(ARCHITECTURES), std::end(ARCHITECTURES), architectures);
    return Success;
}

EXPORT Result nvrtcCreateProgram(Program** out, const char* source, const char* name, int header_count,
                                 const char* const* headers, const char* const* header_names) {
    if (!out || !source || header_count < 0) return InvalidInput;
    *out = new Program;
    (*out)->files.emplace_back(name && *name ? name : "default_program", source);
    for (int i = 0; i < header_count; ++i) (*out)->files.emplace_back(header_names[i], headers[i]);
    return Success;
}

EXPORT Result nvrtcDestroyProgram(Program** program) {
    delete std::exchange(*program, nullptr);
    return Success;
}

EXPORT Result nvrtcCompileProgram(Program* program, int count, const char* const* options) {
    Words defines;
    int architecture = 52;
    bool is_virtual = true;
    for (const string& option : Words(options, options + count)) {
        if (option.starts_with("-D")) defines.push_back(option);
        if (option.starts_with("--define-macro=")) defines.push_back("-D" + option.substr(option.find('=') + 1));
        if (option.starts_with("--gpu-architecture=") || option.starts_with("-arch=")) {
            architecture = atoi(option.c_str() + option.rfind('_') + 1);
            is_virtual = option.find("=compute_") != string::npos;
        }
    }
    if (!std::count(std::begin(ARCHITECTURES), std::end(ARCHITECTURES), architecture)) {
        program->log = "nvrtc: error: invalid value for --gpu-architecture (-arch)";
        return InvalidOption;
    }
    if (setting("FAULT") == "compile") {
        program->log = "injected fault";
        return CompilationFailed;
    }
    const Result result = compile(*program, defines, architecture);
    if (is_virtual) program->cubin.clear();
    return result;
}

EXPORT Result nvrtcGetProgramLogSize(Program* program, size_t* size) { return *size = program->log.size() + 1, Success; }
EXPORT Result nvrtcGetProgramLog(Program* program, char* to) { return copy_out(to, program->log, program->log.size() + 1); }
EXPORT Result nvrtcGetPTXSize(Program* program, size_t* size) { return *size = program->ptx.size() + 1, Success; }
EXPORT Result nvrtcGetPTX(Program* program, char* to) { return copy_out(to, program->ptx, program->ptx.size() + 1); }
EXPORT Result nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->cubin.size(), Success; }
EXPORT Result nvrtcGetCUBIN(Program* program, char* to) { return copy_out(to, program->cubin, program->cubin.size()); }
