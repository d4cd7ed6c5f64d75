// The variables that launchers set.
#pragma once

#include <charconv>
#include <cstdlib>
#include <string>

#include "common/error.h"

namespace isomem::bootstrap {

/// Without the blanks and line ends that scripts leave around it.
inline std::string text_in(const char* variable) {
  const char* const value = std::getenv(variable);
  std::string text = value == nullptr ? "" : value;
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text.erase(0, text.find_first_not_of(" \t"));
}

inline bool is_set(const char* variable) { return !text_in(variable).empty(); }

inline int to_number(std::string_view name, std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end())
    fail("{} is \"{}\"; it must be a number", name, text);
  return number;
}

inline int number_in(const char* variable, int fallback) {
  return is_set(variable) ? to_number(variable, text_in(variable)) : fallback;
}

}  // namespace isomem::bootstrap
