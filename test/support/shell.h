// Running the built programs as a user would.
#pragma once

#include <sys/wait.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

struct Outcome {
  int status;
  std::string output;  ///< Standard output and error together.
  double seconds;

  size_t count(std::string_view part) const {
    size_t found = 0;
    for (size_t at = output.find(part); at != std::string::npos; at = output.find(part, at + 1))
      ++found;
    return found;
  }
};

inline std::filesystem::path bin_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

/// Runs a bash script, with the built programs on its path.
inline Outcome shell(const std::string& script) {
  setenv("TEST_SCRIPT", script.c_str(), 1);
  setenv("TEST_BIN", bin_folder().c_str(), 1);
  const auto start = std::chrono::steady_clock::now();
  FILE* const pipe =
      popen(R"(PATH="$TEST_BIN:$PATH" timeout 60 bash -c "$TEST_SCRIPT" 2>&1 </dev/null)", "r");
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output,
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
}
