#include "options.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <fstream>
#include <map>

namespace perftest {
namespace {

using harness::Scope;

/// The options of one line: some operations, in some scopes, at some sizes.
class Line {
 public:
  explicit Line(const std::vector<std::string>& known) {
    std::map<std::string, Scope> scopes;
    for (size_t i = 0; i < harness::scope_names.size(); ++i)
      scopes[harness::scope_names[i]] = static_cast<Scope>(i);
    const CLI::AsSizeValue size(false);
    app.add_option("operations", operations_, "What to time")
        ->transform(CLI::IsMember(known, CLI::ignore_case));
    app.add_option("--scope", scopes_, "Who calls it [block]")
        ->delimiter(',')
        ->transform(CLI::CheckedTransformer(scopes, CLI::ignore_case));
    app.add_option("--type", types_, "The element type [float]")->delimiter(',');
    app.add_option("--bytes", sizes_, "Bytes per iteration, such as 8,64K,1M [8]")
        ->delimiter(',')
        ->transform(size);
    app.add_option("--up-to", up_to_, "Also run each size times 4, 16 and so on, up to this")
        ->transform(size);
    app.add_option("--message", common_.message, "Bytes per call [one call per group]")
        ->transform(size);
    app.add_option("--dest-offset", common_.dest_offset, "Bytes off alignment")
        ->check(CLI::Range(0, 255));
    app.add_option("--source-offset", common_.source_offset, "Bytes off alignment")
        ->check(CLI::Range(0, 255));
    app.add_option("--blocks", common_.blocks, "[1]")->check(CLI::Range(1, 1024));
    app.add_option("--threads", common_.threads, "Per block [1, 32 or 256, by scope]")
        ->check(CLI::Range(1, 1024));
    app.add_option("--iterations", common_.iterations, "Per run [about 5 ms]")
        ->check(CLI::PositiveNumber);
    app.add_flag("--split", common_.split, "Run collectives on a team split from the world");
    app.add_flag("--pair", common_.pair, "Only PEs 0 and 1 take part, as a team of their own");
    app.add_flag("--graph", common_.graph, "Replay on-stream calls from a CUDA graph");
    app.add_flag("--quiet", common_.quiet, "Complete each iteration before the next");
    app.add_option("--target", common_.target,
                   "The speed-up that perftest/compare.py should expect");
  }

  void expand_into(std::vector<Case>& cases) const {
    Case next = common_;
    for (const auto& operation : operations_) {
      next.operation = operation;
      for (const auto& type : types_) {
        next.type = type;
        for (const Scope scope : scopes_) {
          next.scope = scope;
          for (const size_t first : sizes_) {
            for (next.bytes = first; next.bytes != 0;
                 next.bytes = next.bytes <= up_to_ / 4 ? 4 * next.bytes : 0) {
              cases.push_back(next);
            }
          }
        }
      }
    }
  }

  CLI::App app{"Times NVSHMEM calls, and checks their results. Start it with isomem-run."};

 private:
  Case common_;
  std::vector<std::string> operations_;
  std::vector<std::string> types_{common_.type};
  std::vector<Scope> scopes_{common_.scope};
  std::vector<size_t> sizes_{common_.bytes};
  size_t up_to_ = 0;
};

}  // namespace

std::string Case::describe() const {
  std::string text =
      fmt::format("{} {} {}", operation, type, harness::scope_names.at(static_cast<size_t>(scope)));
  if (threads != 0 || blocks != 1) text += fmt::format(" {}x{}", blocks, threads);
  if (message != 0) text += fmt::format(" by {}", message);
  if (dest_offset != 0 || source_offset != 0)
    text += fmt::format(" dest+{} source+{}", dest_offset, source_offset);
  return text + (split ? " split" : "") + (pair ? " pair" : "") + (graph ? " graph" : "") +
         (quiet ? " quiet" : "");
}

Options parse_options(int argc, char** argv, const std::vector<std::string>& operations) {
  Options options;
  std::vector<std::string> suites;
  Line command(operations);
  command.app.add_option("--suite", suites, "Files with a set of these options on each line")
      ->allow_extra_args(false)
      ->check(CLI::ExistingFile);
  command.app.add_flag("--csv", options.csv, "Print CSV in place of a table");
  try {
    command.app.parse(argc, argv);
    command.expand_into(options.cases);
    for (const auto& suite : suites) {
      std::ifstream file(suite);
      for (std::string text; std::getline(file, text);) {
        Line line(operations);
        line.app.parse(text.substr(0, text.find('#')));
        line.expand_into(options.cases);
      }
    }
    if (options.cases.empty()) throw CLI::RequiredError("An operation or a --suite");
  } catch (const CLI::ParseError& error) {
    std::exit(command.app.exit(error));
  }
  return options;
}

}  // namespace perftest
