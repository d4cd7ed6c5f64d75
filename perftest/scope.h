#pragma once

#include <array>

namespace harness {

/// Who makes a call.
enum class Scope { thread, warp, block, host, stream };
inline constexpr std::array<const char*, 5> scope_names{"thread", "warp", "block", "host",
                                                        "stream"};

constexpr bool in_kernel(Scope scope) { return scope < Scope::host; }

}  // namespace harness
