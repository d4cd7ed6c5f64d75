// Shared libraries that Isomem opens only when it needs them. They stay loaded.
#pragma once

#include <dlfcn.h>

#include <filesystem>

#include "common/error.h"

namespace isomem {

class Library {
 public:
  /// Throws the loader's reason.
  explicit Library(const std::string& file, int flags = 0)
      : handle_(dlopen(file.c_str(), RTLD_NOW | flags)) {
    if (handle_ == nullptr) throw Error(NVSHMEMX_ERROR_NOT_SUPPORTED, dlerror());
  }

  /// Plugins lie in lib/isomem, whether the caller is the library in lib or a tool in bin.
  static Library plugin(std::string_view name) {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&plugin), &self);
    const bool is_library = std::string_view(self.dli_fname).find(".so") != std::string_view::npos;
    const auto file = std::filesystem::canonical(is_library ? self.dli_fname : "/proc/self/exe");
    return Library(file.parent_path().parent_path() / "lib/isomem" / fmt::format("{}.so", name));
  }

  /// Null if there is none.
  template <class T = void>
  T* find(const char* name) const {
    return reinterpret_cast<T*>(dlsym(handle_, name));
  }

  template <class T = void>
  T* get(const char* name) const {
    if (T* const symbol = find<T>(name)) return symbol;
    throw Error(NVSHMEMX_ERROR_NOT_SUPPORTED, dlerror());
  }

 private:
  void* handle_;
};

}  // namespace isomem
