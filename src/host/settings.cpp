#include "host/settings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <ranges>
#include <string>

#include "common/error.h"
#include "isomem/core/team.h"

namespace isomem::host {
namespace {

/// Lower case, without the blanks, line ends and quotes that scripts leave around a value.
std::string normalised(std::string_view typed) {
  constexpr std::string_view padding = " \t\r\n\"'";
  typed.remove_prefix(std::min(typed.find_first_not_of(padding), typed.size()));
  std::string text(typed.substr(0, typed.find_last_not_of(padding) + 1));
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

/// Takes a positive number off the front of `text`, or gives 0.
double take_number(std::string_view& text) {
  double number = 0;
  const char* const end = std::from_chars(text.begin(), text.end(), number).ptr;
  text = {end, text.end()};
  while (text.starts_with(' ')) text.remove_prefix(1);
  return std::isfinite(number) && number > 0 ? number : 0;
}

size_t parse_size(std::string_view text) {
  double bytes = take_number(text);
  constexpr std::string_view units = "bkmgt";
  const size_t power = text.empty() ? 0 : units.find(text.front());
  const bool letters = std::ranges::all_of(text, [](char c) { return c >= 'a' && c <= 'z'; });
  if (power != std::string_view::npos) bytes = std::ldexp(bytes, static_cast<int>(10 * power));
  if (bytes == 0 || bytes > 0x1p44 || power == std::string_view::npos || !letters) {
    fail("a size such as 512M or 1.5GiB, up to 16T");
  }
  return static_cast<size_t>(std::ceil(bytes));
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  const double number = take_number(text);
  const double unit = text.empty() || text == "s" || text == "sec" ? 1e3
                      : text == "ms"                               ? 1
                      : text == "m" || text == "min"               ? 60e3
                      : text == "h"                                ? 3600e3
                                                                   : 0;
  if (number * unit == 0 || number * unit > 240 * 3600e3)
    fail("a time such as 30, 500ms or 10min, up to 240h");
  return std::chrono::milliseconds(static_cast<int64_t>(std::ceil(number * unit)));
}

/// NVSHMEM's rule, except that "off" is false too.
bool parse_switch(std::string_view text) { return text != "off" && text.find_first_of("0nf") != 0; }

template <class Enum>
Enum parse_choice(std::string_view text, std::initializer_list<std::string_view> names) {
  const auto* const found = std::ranges::find(names, text);
  if (found == names.end()) fail("one of {}", fmt::join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

BackendKind parse_backend(std::string_view text) {
  return parse_choice<BackendKind>(text, {"cuda", "cpu"});
}

/// An algorithm, a number of blocks, or both with a comma between.
Forced parse_forced(std::string_view text) {
  Forced forced{};
  for (const auto part : std::views::split(text, ',')) {
    const std::string word = normalised({part.begin(), part.end()});
    const char* const end = word.data() + word.size();
    if (word.empty() || std::from_chars(word.data(), end, forced.blocks).ptr != end) {
      forced.algorithm = parse_choice<core::Algorithm>(
          word,
          {"auto", "packets", "two-shot-packets", "direct", "multicast", "one-shot-multicast"});
    } else if (forced.blocks < 1 || forced.blocks > core::channels) {
      fail("from 1 to {} blocks", core::channels);
    }
  }
  return forced;
}

template <auto field, auto parse>
void set(Settings& settings, std::string_view text) {
  settings.*field = parse(text);
}

constexpr std::array table{
    Setting{"ISOMEM_INIT_TIMEOUT", "300s", "How long init waits for the other PEs to call it.",
            set<&Settings::init_timeout, parse_duration>},
    Setting{"ISOMEM_BACKEND", "cuda", "Where the heap is and calls run: `cuda` or `cpu`.",
            set<&Settings::backend, parse_backend>},
    Setting{"ISOMEM_COLLECTIVES", "auto",
            "Forces an algorithm, a number of blocks, or both: `direct,8`.",
            set<&Settings::forced, parse_forced>},
    Setting{"ISOMEM_RANK_ORDER", "0",
            "Always add in the order of the team's ranks, so never in the switch.",
            set<&Settings::in_rank_order, parse_switch>},
    Setting{"ISOMEM_COPY_ENGINES", "0", "On-stream collectives that only move data use no SM.",
            set<&Settings::copy_engines, parse_switch>},
    Setting{"NVSHMEM_DISABLE_NVLS", "0", "Do not use multicast.",
            set<&Settings::disable_multicast, parse_switch>},
    Setting{"NVSHMEM_MAX_MEMORY_PER_GPU", "256G", "The most that a PE's heap may grow to.",
            set<&Settings::heap_limit, parse_size>},
    Setting{"NVSHMEM_CUMEM_GRANULARITY", "32M", "The heap grows by multiples of this.",
            set<&Settings::heap_step, parse_size>},
    Setting{"NVSHMEM_BOOTSTRAP_TWO_STAGE", "0", "Put off GPU set-up even if a device is current.",
            set<&Settings::two_stage, parse_switch>},
    Setting{"NVSHMEM_DISABLE_CUDA_VMM", "0", "Only prints a notice: the heap always uses VMM.",
            set<&Settings::disable_vmm, parse_switch>},
    Setting{"NVSHMEM_VERSION", "0", "Print the version at init.",
            set<&Settings::print_version, parse_switch>},
};

}  // namespace

std::span<const Setting> all_settings() { return table; }

Settings Settings::defaults() {
  Settings settings;
  for (const Setting& setting : table) setting.apply(settings, normalised(setting.fallback));
  return settings;
}

void Settings::read_environment() {
  for (const Setting& setting : table) {
    const char* const typed = std::getenv(setting.name);
    const std::string text = normalised(typed == nullptr ? "" : typed);
    try {
      if (!text.empty()) setting.apply(*this, text);
    } catch (const Error& expected) {
      fail("{} is \"{}\"; give {}", setting.name, text, expected.what());
    }
  }
}

}  // namespace isomem::host
