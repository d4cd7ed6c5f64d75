#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <tuple>

namespace isomem {

/// The PE that messages name, or -1 until that is known.
inline std::atomic<int> speaking_pe = -1;

/// One line on standard error, in one write, so that the lines of different PEs do not mix.
template <class... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const int pe = speaking_pe;
  const std::string line = fmt::format("isomem: {}{}\n", pe < 0 ? "" : fmt::format("PE {}: ", pe),
                                       fmt::format(format, std::forward<Arguments>(arguments)...));
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace isomem
