// Files and settings, for both stand-in libraries.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace emulator {

// The environment variable `VERGENCE_EMULATOR_name`.
inline std::string setting(const char* name, const char* fallback = "") {
    const char* value = getenv((std::string("VERGENCE_EMULATOR_") + name).c_str());
    return value && *value ? value : fallback;
}

// The place of `content` in the cache of compiled kernels.
inline std::string cache_path(std::string_view content, const char* suffix) {
    return setting("KERNELS", ".") + "/" + std::to_string(std::hash<std::string_view>{}(content)) + suffix;
}

// Empty if the file is missing.
inline std::string read_file(const std::string& path) {
    std::string content;
    if (FILE* file = fopen(path.c_str(), "rbe")) {
        char chunk[16384];
        while (size_t size = fread(chunk, 1, sizeof chunk, file)) content.append(chunk, size);
        fclose(file);
    }
    return content;
}

// Other processes see the whole file or none of it.
inline bool write_file(const std::string& path, std::string_view content) {
    const std::string draft = path + "." + std::to_string(gettid());
    FILE* file = fopen(draft.c_str(), "wbe");
    if (!file) return false;
    const bool written = fwrite(content.data(), 1, content.size(), file) == content.size();
    return fclose(file) == 0 && written && rename(draft.c_str(), path.c_str()) == 0;
}

}  // namespace emulator
