#pragma once

#include <fmt/format.h>

#include "support/catch.h"
#include "support/shell.h"

/// scripts/gpu-check sets this, and leaves out the tests tagged [cpu].
inline bool testing_on_gpu() { return std::getenv("TEST_ON_GPU") != nullptr; }

inline std::string scenario_command(int pes, const std::string& name, const std::string& settings,
                                    const std::string& options = "") {
  return fmt::format("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME=lo {} isomem-run -n {} {} {} scenario {}",
                     settings, pes, options, testing_on_gpu() ? "" : "--cpu", name);
}

/// Runs one of the programs in scenarios/ as a job.
inline Outcome scenario(int pes, const std::string& name, const std::string& argument = "",
                        const std::string& settings = "") {
  Outcome outcome = shell(scenario_command(pes, name, settings) + " '" + argument + "'");
  UNSCOPED_INFO(name << " " << argument << " printed:\n" << outcome.output);
  return outcome;
}

inline unsigned number_in(const char* variable, unsigned fallback) {
  const char* const text = std::getenv(variable);
  return text == nullptr ? fallback : std::stoul(text);
}

/// Only an idle machine can be held to a time.
inline bool is_timed() { return number_in("FAULT_TIMED", 0) != 0; }

/// From the two times that a job has printed.
inline double seconds_after_fault(const Outcome& job) {
  const auto time_after = [&](const std::string& words) {
    REQUIRE(job.count(words) == 1);
    return std::stod(job.output.substr(job.output.find(words) + words.size()));
  };
  return time_after("the job is over at ") - time_after("the fault comes at ");
}

using Pair = std::pair<std::string, std::string>;
