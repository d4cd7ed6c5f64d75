// What to measure.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "scope.h"

namespace perftest {

struct Case {
  std::string operation;
  std::string type = "float";
  harness::Scope scope = harness::Scope::block;
  size_t bytes = 8;    ///< Per iteration, over all groups.
  size_t message = 0;  ///< Per call, or 0 for one call per group.
  size_t dest_offset = 0;
  size_t source_offset = 0;
  int blocks = 1;
  int threads = 0;     ///< 0 for one group's worth.
  int iterations = 0;  ///< 0 for about 5 ms' worth.
  bool split = false;
  bool pair = false;
  bool graph = false;
  bool quiet = false;
  double target = 0;

  std::string describe() const;
};

struct Options {
  std::vector<Case> cases;
  bool csv = false;
};

/// Exits on bad options, or after --help.
Options parse_options(int argc, char** argv, const std::vector<std::string>& operations);

}  // namespace perftest
