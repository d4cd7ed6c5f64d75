// The environment variables that Isomem reads.
#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string_view>

#include "isomem/core/state.h"

namespace isomem::host {

enum class BackendKind { cuda, cpu };

/// Zeros leave the choice to the cost model.
struct Forced {
  core::Algorithm algorithm;
  int blocks;
};

struct Settings {
  BackendKind backend{};
  std::chrono::milliseconds init_timeout{};
  size_t heap_limit{};
  size_t heap_step{};
  Forced forced{};
  bool in_rank_order{};
  bool copy_engines{};
  bool disable_multicast{};
  bool two_stage{};
  bool disable_vmm{};
  bool print_version{};

  static Settings defaults();
  /// Throws at the first bad value, which keeps its earlier one.
  void read_environment();
};

struct Setting {
  const char* name;
  const char* fallback;
  const char* meaning;
  void (*apply)(Settings&, std::string_view text);
};

std::span<const Setting> all_settings();

}  // namespace isomem::host
