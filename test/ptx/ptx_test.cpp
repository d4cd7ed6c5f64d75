// Neither x86 nor a single GPU shows a missing fence or too narrow a scope, but the PTX does.
#include <fmt/format.h>

#include <fstream>
#include <regex>

#include "support/catch.h"
#include "support/shell.h"

namespace {

std::string read_ptx(const std::string& name) {
  const char* const altered = std::getenv("PTX_DIR");  // From scripts/remove-each-fence.
  std::ifstream file(fmt::format("{}/{}.ptx", altered != nullptr ? altered : PTX_DIR, name));
  REQUIRE(file);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// A kernel's memory and barrier instructions in order, a letter each:
///
///     l, s   plain load, store        L, S   relaxed load, store       X   relaxed atomic
///     A      acquire                  R      release                   F   sequential fence
///     M      multicast access         P      alias fence
///     N      release to a NIC         D      doorbell
///     y, Y   async fence, shared or all B, W   bulk copy, and a wait until it is written
///     |      group barrier            ?      anything else that is ordered below system scope
std::string outline(const std::string& ptx, const std::string& kernel) {
  static const std::vector<std::pair<std::regex, const char*>> letters = [] {
    const std::vector<std::pair<const char*, const char*>> rules{
        {R"(ld\.(param|const)|st\.param)", ""},
        {R"(ld\.relaxed\.sys)", "L"},
        {R"(st\.relaxed\.sys)", "S"},
        {R"(ld\.acquire\.sys)", "LA"},
        {R"(st\.release\.sys)", "RS"},
        {R"((atom|red)\.relaxed\.sys)", "X"},
        {R"(red\.release\.sys)", "RX"},
        {R"(fence\.acquire\.sys)", "A"},
        {R"(fence\.release\.sys)", "R"},
        {R"(fence\.acq_rel\.sys)", "AR"},
        {R"(fence\.sc\.sys)", "F"},
        {R"(multimem\.(ld_reduce|st)\.relaxed\.sys)", "M"},
        {R"(fence\.proxy\.alias)", "P"},
        {R"(fence\.proxy\.async;)", "Y"},
        {R"(fence\.proxy\.async\.shared)", "y"},
        {R"(cp\.async\.bulk\.(shared|global))", "B"},
        {R"(cp\.async\.bulk\.wait_group 0)", "W"},
        {R"(fence\.(release|acq_rel)\.gpu)", "N"},
        {R"(st\.mmio\.relaxed\.sys)", "D"},
        {R"(multimem|fence|membar|atom|red\.|(ld|st)\.(relaxed|acquire|release|volatile)|ld\.global\.nc)",
         "?"},
        {R"(ld\.)", "l"},
        {R"(st\.)", "s"},
        {R"(bar(rier)?\.)", "|"}};
    return std::vector<std::pair<std::regex, const char*>>(rules.begin(), rules.end());
  }();
  std::istringstream lines(ptx);
  std::string line;
  while (std::getline(lines, line) &&
         (line.find(".entry ") == std::string::npos || line.find(kernel) == std::string::npos)) {
  }
  REQUIRE(lines);
  std::string result;
  while (std::getline(lines, line) && line.find(".entry ") == std::string::npos) {
    line.erase(0, line.find_first_not_of(" \t"));
    for (const auto& [pattern, letter] : letters) {
      if (!std::regex_search(line, pattern, std::regex_constants::match_continuous)) continue;
      result += letter;
      break;
    }
  }
  return result;
}

/// Compilers move blocks about, so this asks only that the letters all be there, and no others.
std::string letters_in(std::string outline) {
  std::erase_if(outline, [](char c) { return c == 'l' || c == 's'; });
  std::ranges::sort(outline);
  outline.erase(std::unique(outline.begin(), outline.end()), outline.end());
  return outline;
}

// nvcc with one-way fences, nvcc without them, and clang.
#define EVERY_BUILD GENERATE("nvcc-sm_90", "nvcc-sm_80", "clang-sm_90")

}  // namespace

TEST_CASE("each call has its releases and acquires, in order and at system scope", "[fences]") {
  const std::string build = EVERY_BUILD;
  const std::string ptx = read_ptx(build);
  const std::vector<std::pair<std::string, std::string>> expected{
      // A plain load that is not part of a copy looks up a PE's slot. An operation on one word
      // comes twice: with that, and without.
      {"p", "[lS]*S[lS]*"},
      {"g", "[lLs]*L[lLs]*"},
      {"fence", "AR"},
      {"quiet", "F"},
      {"signal_add", "[lX]*X[lX]*"},
      {"compare_swap", "[lXs]*X[lXs]*"},
      {"half_add", "[lX]*X[lX]*"},
      {"signal_fetch", "LAs"},
      {"test", "LAs"},
      {"put_block", R"(l?\|[ls]+\|[ls]*)"},
      {"get_warp", R"(l?\|[ls]+\|[ls]*)"},
      {"put_signal_set", R"(l?\|[ls]+\|RS[ls]*)"},
      {"put_signal_add", "[ls]+RX[ls]*"},
      // A spin stores its report and loads the abort word.
      {"wait_until", "L[LSA]*"},
      {"barrier_grid", R"(.*\|A?RX[LS]*A.*)"},
      {"barrier_block", R"(.*l\|A?RS[LSA]+\|.*)"},
      {"sync_warp", R"(.*l\|A?RS[LSA]+\|.*)"}};
  for (const auto& [kernel, pattern] : expected) {
    CAPTURE(build, kernel);
    CHECK_THAT(outline(ptx, " " + kernel + "("), Catch::Matchers::Matches(pattern));
  }
  for (const std::string kernel :
       {"wait_until", "wait_until_all", "wait_until_any", "wait_until_some", "test_all", "test_any",
        "test_some", "barrier_block", "sync_warp"}) {
    CAPTURE(build, kernel);
    const std::string found = outline(ptx, " " + kernel + "(");
    CHECK(found.find('A', found.find('L')) != std::string::npos);
    CHECK(found.find('?') == std::string::npos);
  }
}

TEST_CASE("half a barrier has its own fence, and a bulk copy its proxy fences", "[fences]") {
  const std::string ptx = read_ptx(GENERATE("nvcc-sm_90", "nvcc-sm_100"));
  const std::vector<std::pair<std::string, std::string>> expected{
      {"arrive", R"([^LA]*\|[lS]*RS[^LA]*\|[^LA]*)"},
      {"wait_for_arrivals", R"([^R]*L[^R]*A[^R]*\|[^R]*)"},
      {"put_in_bulk", R"([ls]*y\|[ls]*YB+W\|.*\|RS[ls]*)"}};
  for (const auto& [kernel, pattern] : expected)
    CHECK_THAT(outline(ptx, " " + kernel + "("), Catch::Matchers::Matches(pattern));
}

TEST_CASE("requests to the proxy have their releases and acquires", "[fences]") {
  const std::string ptx =
      read_ptx(GENERATE("network-sm_90", "clang-network-sm_90", "bitcode-sm_90"));
  // The least number of each. Those of the path to a mapped PE are among them.
  const std::vector<std::tuple<std::string, int, int>> expected{
      {"g", 0, 1},     {"compare_swap", 0, 1}, {"put_block", 1, 1},     {"put_signal_add", 3, 1},
      {"quiet", 1, 1}, {"fence", 2, 2},        {"barrier_block", 4, 4}, {"alltoall", 5, 5}};
  for (const auto& [kernel, releases, acquires] : expected) {
    const std::string found = outline(ptx, " " + kernel + "(");
    CAPTURE(kernel, found);
    CHECK(std::ranges::count(found, 'R') >= releases);
    CHECK(std::ranges::count(found, 'A') >= acquires);
    CHECK(found.find('?') == std::string::npos);
  }
}

TEST_CASE("each part of the way to the proxy has its own fence", "[fences]") {
  const std::string ptx = read_ptx(GENERATE("network-sm_90", "clang-network-sm_90"));
  const std::vector<std::pair<std::string, std::string>> expected{
      {"hand_over", "A?R.*"},
      {"drain", ".*AS+A?RSSSS"},
      {"take_relay", ".*X[LS]*AR"},
      {"release_relay", "RS"},
      {"has_lost_pe", "ARLs"},
      {"barrier_block", R"(.*(LLA?){3}LLA\|.*)"},  // Its look at the four rings.
      {"put_signal_add", "[ls]+A?RL.*"}};  // A copy to a mapped PE, whose owner adds the signal.
  for (const auto& [kernel, pattern] : expected)
    CHECK_THAT(outline(ptx, " " + kernel + "("), Catch::Matchers::Matches(pattern));
}

TEST_CASE("a request, its record, the doorbell and the next turn are each a fence apart",
          "[fences]") {
  const std::string ptx = read_ptx(GENERATE("ibgda-sm_90", "bitcode-sm_90"));
  for (const std::string kernel : {"p", "g", "signal_add", "compare_swap", "put_block"}) {
    const std::string found = outline(ptx, " " + kernel + "(");
    CAPTURE(kernel, found);
    for (const char* const part : {"LNXX", "SNDN", "ANS"})
      CHECK(found.find(part) != std::string::npos);
    CHECK(found.find('?') == std::string::npos);
  }
  CHECK(read_ptx("network-sm_90").find(".gpu") == std::string::npos);
}

TEST_CASE("the library's own kernels release before they signal", "[fences]") {
  const std::string ptx = read_ptx("kernels");
  CHECK(outline(ptx, "Atomic").starts_with("AR"));
  CHECK(letters_in(outline(ptx, "Atomic")) == "ALRSX");
  CHECK(letters_in(outline(ptx, "PutSignal")) == "ALRSX|");
  CHECK(letters_in(outline(ptx, "WaitAll")) == "ALS|");
  CHECK(letters_in(outline(ptx, "Barrier")) == "ALRSX|");
  CHECK(std::ranges::count(outline(ptx, "Drain"), 'R') == 3);
}

TEST_CASE("collectives have two barriers, and alias fences around their multicast", "[fences]") {
  const std::string ptx = read_ptx(GENERATE("nvcc-sm_90", "nvcc-sm_100"));
  for (const std::string kernel : {"float_sum", "bfloat16_sum", "half_max", "fcollect"}) {
    CAPTURE(kernel);
    const std::string found = outline(ptx, " " + kernel + "(");
    CHECK(letters_in(found) == "ALMPRS|");
    CHECK(std::ranges::count(found, 'P') >= 2);
    CHECK(std::ranges::count(found, 'R') >= 3);  // The third is for when the packets' flag wraps.
  }
}

TEST_CASE("multicast assembles for Hopper and Blackwell") {
  const std::string gpu = GENERATE("sm_90", "sm_100");
  const Outcome assembly =
      shell(fmt::format("'{0}' -arch={1} '{2}/nvcc-{1}.ptx' -o /dev/null", PTXAS, gpu, PTX_DIR));
  CAPTURE(assembly.output);
  CHECK(assembly.status == 0);
}

TEST_CASE("no kernel makes a call or traps") {
  const std::string build = GENERATE("network-sm_90", "clang-network-sm_90", "nvcc-sm_80");
  CHECK_FALSE(std::regex_search(read_ptx(build), std::regex(R"(\s(call|trap)[.; ])")));
}

TEST_CASE("kernels leave their callers registers, and spill none") {
  const auto [kernel, most] = GENERATE(table<std::string, int>({{"put_signal_and_wait", 40},
                                                                {"puts_in_a_loop", 56},
                                                                {"barrier_block", 40},
                                                                {"float_sum", 64},
                                                                {"bfloat16_sum", 64},
                                                                {"half_max", 64},
                                                                {"int8_prod", 64},
                                                                {"fcollect", 64},
                                                                {"alltoall", 64},
                                                                {"broadcast", 64}}));
  const Outcome report =
      shell(fmt::format("'{}' -v -arch=sm_90 -e {} '{}/{}-sm_90.ptx' -o /dev/null", PTXAS, kernel,
                        PTX_DIR, GENERATE("network", "nvcc")));
  CAPTURE(report.output);
  std::smatch used;
  REQUIRE(std::regex_search(report.output, used, std::regex(R"(Used (\d+) registers)")));
  CHECK(std::stoi(used[1]) <= most);
  CHECK(report.count("0 bytes stack frame, 0 bytes spill stores") == 1);
}
